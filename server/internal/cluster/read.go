package cluster

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coffer/coffer/internal/backoff"
	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
	"github.com/coffer/coffer/structs"
)

// This file makes reads linearizable without writing to the log, by the "read
// index" method of Raft's authors:
//
//  1. The leader notes its commit index.
//  2. It checks that it still leads, by asking the voters for their terms. If a
//     majority knows no later term, no other leader has committed anything.
//  3. The server that has the reader waits until it has applied that index.
//
// Steps 1 and 2 must begin after the read arrived, or they could miss a write that
// was acknowledged before it. DESIGN.md says why raft.VerifyLeader cannot do step 2.

// rounds lets many readers share one pass through those steps. A reader cannot use
// the round that is under way, which began before it arrived, so it waits for the next.
type rounds struct {
	mu      sync.Mutex
	next    chan struct{} // closed when the next round has succeeded; nil if nobody waits for it
	wanted  signal
	failure atomic.Pointer[error] // why the last attempt failed, if it did
}

// join asks for another round, and returns a channel that closes when it has succeeded.
func (r *rounds) join() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = make(chan struct{})
		r.wanted.raise()
	}
	return r.next
}

// start begins the round that readers have joined. Later readers join a new one.
func (r *rounds) start() chan<- struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	round := r.next
	r.next = nil
	return round
}

// CatchUp returns once the local machine holds every command that was
// committed before the call. It writes nothing to disk. Without a quorum it
// fails after a few seconds with [structs.ErrUnavailable].
func (n *Node) CatchUp(ctx context.Context) error {
	if n.alone.Load() && !n.fsm.stopped.Load() {
		return nil
	}
	select {
	case <-n.reads.join():
		return nil
	case <-n.timeout.begin():
	case <-ctx.Done():
	case <-n.ctx.Done():
	}
	var last error
	if failure := n.reads.failure.Load(); failure != nil {
		last = *failure
	}
	return structs.Errorf(structs.ErrUnavailable, "%s", n.explain(last))
}

// CheckStale returns nil if a read may skip [Node.CatchUp]. It may if the node has
// caught up at least once since it started, and last did so within MaxStale.
func (n *Node) CheckStale() error {
	last := n.caughtUp.Load()
	switch {
	case n.fsm.stopped.Load():
		return errShutdown
	case n.alone.Load():
		return nil
	case last == nil:
		return structs.Errorf(structs.ErrUnavailable, "this server has not caught up since it started: %s", n.explain(nil))
	case time.Since(*last) > n.cfg.MaxStale:
		return structs.Errorf(structs.ErrUnavailable, "this server has been out of date for over max_stale (%s): %s", n.cfg.MaxStale, n.explain(nil))
	}
	return nil
}

// stayCaughtUp asks for a round at regular times, so that [Node.CheckStale] knows how
// old the state is even when nobody reads. Heartbeats cannot tell that: a follower
// gets them however far behind it is.
func (n *Node) stayCaughtUp() {
	for {
		n.reads.join()
		if backoff.Sleep(n.ctx, min(time.Second, n.cfg.MaxStale/4)) != nil {
			return
		}
	}
}

// runReadRounds runs one round at a time, and retries it until it succeeds. Each
// reader gives up by its own timeout.
func (n *Node) runReadRounds() {
	for {
		select {
		case <-n.reads.wanted:
		case <-n.ctx.Done():
			return
		}
		runtime.Gosched() // let whoever is about to read share this round
		round := n.reads.start()
		for {
			v, began := n.view.Load(), time.Now()
			err := n.catchUpOnce(v)
			if err == nil {
				n.reads.failure.Store(nil)
				n.caughtUp.Store(&began)
				break
			}
			n.reads.failure.Store(&err)
			if !n.pause(n.ctx, v, nil) {
				return
			}
		}
		close(round)
	}
}

// catchUpOnce gets a read index from the leader in v, and waits until it is applied here.
func (n *Node) catchUpOnce(v *view) error {
	term, index, err := n.readIndex(v)
	for err == nil && n.fsm.applied.Load() < index {
		// A follower may have the entry and not know that it is committed. Tell Raft
		// so, which is quicker than waiting for the leader's next append.
		if !v.leads && n.raft.CommitIndex() < index && n.raft.LastIndex() >= index {
			if err := n.transport.learnCommit(v.ctx, v.leader, term, index); err != nil {
				return errNotLeader
			}
		}
		select {
		case <-n.progress:
		case <-v.ctx.Done():
			return errNotLeader
		}
	}
	return err
}

// readIndex returns the leader's term and commit index, once a majority has
// confirmed that it still leads. A follower asks the leader for them.
func (n *Node) readIndex(v *view) (term, index uint64, err error) {
	if v.leader.ID == "" {
		return 0, 0, errNoLeader
	}
	if v.leads {
		if v, index, err = n.leaderCommitIndex(); err != nil {
			return 0, 0, err
		}
		return v.term, index, n.confirmTerm(v, "")
	}
	answer, err := n.call(v.ctx, v.leader, peer.Control, callReadIndex, appendNumbers(nil, n.raft.CurrentTerm()))
	if err != nil {
		return 0, 0, err
	}
	in := decoder{rest: answer}
	term, index = in.number(), in.number()
	return term, index, in.err
}

// leaderCommitIndex returns this node's latest view and its commit index. It fails unless
// the node leads and has committed an entry in its term: until then, its commit
// index may be behind the previous leader's.
func (n *Node) leaderCommitIndex() (*view, uint64, error) {
	v := n.refresh()
	index := n.raft.CommitIndex()
	if !v.ready || !n.leadsIn(v.term) {
		return nil, 0, errNotLeader
	}
	return v, index, nil
}

// serveReadIndex answers a follower's request for a read index. The request holds
// the follower's term.
func (n *Node) serveReadIndex(call peer.Request) {
	in := decoder{rest: call.Payload}
	term := in.number()
	v, index, err := n.leaderCommitIndex()
	if err != nil || in.err != nil || term > v.term {
		call.Answer(nil, errNotLeader)
		return
	}
	// The follower read its term after its readers arrived, so the request itself is
	// its confirmation. With up to three voters, nobody else needs to be asked, and
	// the answer cannot block.
	caller := call.Link.Hello.From
	answer := func() { call.Answer(appendNumbers(nil, v.term, index), n.confirmTerm(v, caller)) }
	if v.isVoter(caller) && v.quorum() <= 2 {
		answer()
	} else {
		go answer()
	}
}

// confirmTerm checks that a majority of voters know no term later than the leader's.
// It does not ask the leader itself, nor the member with the ID caller, whose term
// has been checked already.
func (n *Node) confirmTerm(v *view, caller string) error {
	missing := v.quorum()
	var others []Member
	for _, m := range v.members {
		if m.Voter && (m.ID == n.self.ID || m.ID == caller) {
			missing--
		} else if m.Voter {
			others = append(others, m)
		}
	}
	if missing <= 0 {
		return nil
	}
	answers := make(chan peer.Result, len(others))
	for _, m := range others {
		n.network.Send(answers, m.ID, m.Address, peer.Control, callTerm)
	}
	for range others {
		select {
		case answer := <-answers:
			in := decoder{rest: answer.Payload}
			if term := in.number(); answer.Err == nil && in.err == nil && term <= v.term {
				missing--
			}
		case <-v.ctx.Done():
			return errNotLeader
		}
		if missing == 0 {
			return nil
		}
	}
	return structs.Errorf(structs.ErrUnavailable, "the leader cannot reach a quorum")
}
