package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coffer/coffer/internal/backoff"
	"github.com/coffer/coffer/server/internal/cluster/internal/headstart"
	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
)

const (
	// maxAppendSize is where a batch of entries is split. One entry may be larger.
	maxAppendSize  = 4 << 20
	controlTimeout = 2 * time.Second
	redialInterval = 50 * time.Millisecond
	streamSilence  = 30 * time.Second
	// lullAfter is how long a follower waits for the next entries, which would tell
	// it that the last are committed, before it asks. Its watchers wait on that.
	lullAfter = 4 * time.Millisecond
)

// transport is Raft's way to its peers, over the node's own connections.
type transport struct {
	node      *Node
	rpcs      chan raft.RPC
	heartbeat func(raft.RPC)
	lull      *time.Timer // starts a read round
	followers headstart.Followers
}

var _ raft.WithPreVote = (*transport)(nil)

func (t *transport) Consumer() <-chan raft.RPC                 { return t.rpcs }
func (t *transport) LocalAddr() raft.ServerAddress             { return t.node.self.raftAddress() }
func (t *transport) DecodePeer(addr []byte) raft.ServerAddress { return raft.ServerAddress(addr) }
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) { t.heartbeat = handle }

func (t *transport) EncodePeer(_ raft.ServerID, addr raft.ServerAddress) []byte { return []byte(addr) }

// AppendEntriesPipeline declines: with one append in flight, the entries that
// arrive meanwhile share the follower's next sync.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0 && len(request.Entries) == 0
}

func (t *transport) AppendEntries(id raft.ServerID, addr raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	to := parseMember(id, addr)
	if isHeartbeat(request) {
		ctx, cancel := context.WithTimeout(t.node.ctx, controlTimeout)
		defer cancel()
		return t.sendAppend(ctx, to, peer.Control, request, response)
	}
	follower, part, rest := raft.Server{ID: id, Address: addr}, *request, request.Entries
	for {
		part.Entries = rest
		count, early := t.followers.Claim(follower, &part)
		if early == nil || decodeResult(<-early, response) != nil { // a call ends with its link
			count = countThatFit(rest)
			part.Entries = rest[:count]
			err := t.retryWhileLeader(to, request.Term, func() error { return t.sendAppend(t.node.ctx, to, peer.Bulk, &part, response) })
			if err != nil {
				return err
			}
		}
		if !response.Success {
			return nil
		}
		if count == len(rest) {
			t.followers.Accepted(follower, *request)
			return nil
		}
		part.PrevLogEntry, part.PrevLogTerm, rest = rest[count-1].Index, rest[count-1].Term, rest[count:]
	}
}

func countThatFit(entries []*raft.Log) (count int) {
	for size := 0; count < len(entries) && (count == 0 || size+len(entries[count].Data) <= maxAppendSize); count++ {
		size += len(entries[count].Data)
	}
	return count
}

// sendEarly is given the entries that the log is about to store.
func (t *transport) sendEarly(entries []*raft.Log) {
	if v := t.node.view.Load(); !v.leads || !t.node.leadsIn(entries[0].Term) {
		return
	}
	t.followers.Offer(entries[:countThatFit(entries)], func(follower raft.Server, request *raft.AppendEntriesRequest) <-chan peer.Result {
		to, answer := parseMember(follower.ID, follower.Address), make(chan peer.Result, 1)
		request.LeaderCommitIndex = t.node.raft.CommitIndex()
		t.node.network.Send(answer, to.ID, to.Address, peer.Bulk, callAppend, encodeAppend(request))
		return answer
	})
}

// retryWhileLeader repeats attempt while this node leads in term and the member
// keeps its address. Raft's own backoff would leave a follower that has come back
// waiting up to ten seconds for entries.
func (t *transport) retryWhileLeader(to Member, term uint64, attempt func() error) error {
	for {
		err := attempt()
		if err == nil || backoff.Sleep(t.node.ctx, redialInterval) != nil || !t.node.leadsIn(term) {
			return err
		}
		if current, _ := t.node.view.Load().member(to.ID); current.Address != to.Address {
			return err
		}
	}
}

func (t *transport) sendAppend(ctx context.Context, to Member, lane peer.Lane, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	answer, err := t.node.call(ctx, to, lane, callAppend, encodeAppend(request))
	return decodeResult(peer.Result{Payload: answer, Err: err}, response)
}

func decodeResult(result peer.Result, response *raft.AppendEntriesResponse) error {
	return cmp.Or(result.Err, decodeAppended(result.Payload, response))
}

func (t *transport) RequestVote(id raft.ServerID, addr raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return callJSON(t.node.ctx, t.node, parseMember(id, addr), callVote, request, response)
}

func (t *transport) RequestPreVote(id raft.ServerID, addr raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return callJSON(t.node.ctx, t.node, parseMember(id, addr), callPreVote, request, response)
}

func (t *transport) TimeoutNow(id raft.ServerID, addr raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
	return callJSON(t.node.ctx, t.node, parseMember(id, addr), callTimeoutNow, request, response)
}

func (t *transport) InstallSnapshot(id raft.ServerID, addr raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, snapshot io.Reader) error {
	to, network := parseMember(id, addr), t.node.network
	// Loading a snapshot takes as long as it takes. The control link tells whether the follower is alive.
	var control *peer.Link
	if err := t.retryWhileLeader(to, request.Term, func() (err error) {
		control, err = network.Link(t.node.ctx, to.ID, to.Address, peer.Control)
		return err
	}); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(control.Context())
	defer cancel()
	conn, err := network.Dial(ctx, to.ID, to.Address, peer.Stream)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := peer.WriteMessage(conn, request); err != nil {
		return err
	}
	if _, err := io.Copy(conn, snapshot); err != nil {
		return err
	}
	return peer.ReadMessage(conn, response)
}

func (t *transport) receiveSnapshot(ctx context.Context, conn net.Conn) error {
	in := &peer.IdleTimeoutReader{Conn: conn, Limit: streamSilence}
	var request raft.InstallSnapshotRequest
	if err := peer.ReadMessage(in, &request); err != nil {
		return err
	}
	snapshot := io.LimitReader(in, request.Size)
	if term := t.node.raft.CurrentTerm(); request.Term == term && request.LastLogIndex <= t.node.raft.AppliedIndex() {
		// Raft would take the machine back in time.
		if _, err := io.Copy(io.Discard, snapshot); err != nil {
			return err
		}
		return peer.WriteMessage(conn, raft.InstallSnapshotResponse{Term: term, Success: true})
	}
	response, err := deliver[raft.InstallSnapshotResponse](ctx, t, raft.RPC{Command: &request, Reader: snapshot})
	if err != nil {
		return err
	}
	t.node.refresh()
	return peer.WriteMessage(conn, response)
}

// deliver hands a message to the local Raft and waits for its response.
func deliver[Response any](ctx context.Context, t *transport, rpc raft.RPC) (*Response, error) {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok && isHeartbeat(request) &&
		request.Term == t.node.raft.CurrentTerm() && t.node.raft.State() == raft.Follower {
		// It changes neither term nor role, so it need not wait for the main loop.
		t.heartbeat(rpc)
	} else {
		select {
		case t.rpcs <- rpc:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	select {
	case answer := <-responses:
		if response, ok := answer.Response.(*Response); ok && answer.Error == nil {
			return response, nil
		}
		return nil, errors.Join(errors.New("raft refused a message"), answer.Error)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// relay answers one of Raft's rare messages.
func relay[Request, Response any](t *transport, call peer.Request) {
	var request Request
	if err := json.Unmarshal(call.Payload, &request); err != nil {
		call.Answer(nil, err)
		return
	}
	response, err := deliver[Response](call.Link.Context(), t, raft.RPC{Command: &request})
	answerJSON(call, response, err)
}

func (t *transport) serveAppend(ctx context.Context, payload []byte) ([]byte, error) {
	request, err := decodeAppend(payload)
	if err != nil {
		return nil, err
	}
	if !isHeartbeat(request) {
		trimAppend(request, t.node.store.Snapshots.Newest().Index)
	}
	response, err := deliver[raft.AppendEntriesResponse](ctx, t, raft.RPC{Command: request})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(request.Entries, func(entry *raft.Log) bool { return entry.Type == raft.LogConfiguration }) {
		t.node.refresh()
	}
	if len(request.Entries) > 0 {
		t.node.progress.raise()
		t.lull.Reset(lullAfter)
	}
	notStored := !response.Success && response.Term == request.Term && !response.NoRetryBackoff
	if trouble := t.node.store.Log.Trouble(0); notStored && trouble != nil {
		return nil, trouble // as an error, it makes the leader try the same entries again
	}
	return encodeAppended(response), nil
}

// trimAppend fits a request to a follower whose snapshot ends at snapshotIndex.
// What a snapshot covers is committed, and so matches the leader's log; Raft
// would look for it in the follower's log, and refuse.
func trimAppend(request *raft.AppendEntriesRequest, snapshotIndex uint64) {
	// Entries beyond the request's are not known to be the leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	if request.PrevLogEntry > snapshotIndex {
		return
	}
	request.Entries = request.Entries[min(snapshotIndex-request.PrevLogEntry, uint64(len(request.Entries))):]
	request.PrevLogEntry, request.PrevLogTerm = 0, 0
	if request.LeaderCommitIndex <= snapshotIndex {
		request.LeaderCommitIndex = 0
	}
}

// learnCommit tells the local Raft that the leader has committed the entry
// that it wrote at index in term. This is the empty append that the leader
// would send after commitTimeout.
func (t *transport) learnCommit(ctx context.Context, leader Member, term, index uint64) error {
	_, err := deliver[raft.AppendEntriesResponse](ctx, t, raft.RPC{Command: &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.ID), Addr: []byte(leader.raftAddress())},
		Term:      term, PrevLogEntry: index, PrevLogTerm: term, LeaderCommitIndex: index,
	}})
	return err
}

// campaign makes the local Raft stand for election now.
func (t *transport) campaign() {
	// Should this fail, the election comes after the usual timeout.
	_, _ = deliver[raft.TimeoutNowResponse](t.node.ctx, t, raft.RPC{
		Command: &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}},
	})
}
