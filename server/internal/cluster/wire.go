package cluster

import (
	"encoding/binary"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
)

// The calls between peers. Frequent ones are varints and sized strings, the
// rest JSON. Only append to the list.
const (
	callAppend peer.Kind = iota
	callVote
	callPreVote
	callTimeoutNow
	callTerm
	callReadIndex
	callPropose
	callMethod
	callLeaderMethod
	callReport
	callAdmit
)

var errMalformed = errors.New("malformed message from a peer")

func appendNumbers(out []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		out = binary.AppendUvarint(out, number)
	}
	return out
}

func appendSized(out, data []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(data))), data...)
}

// decoder reads what appendNumbers and appendSized wrote. After a mistake it
// returns zeros and keeps the error.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number() uint64 {
	number, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.err = nil, errMalformed
		return 0
	}
	d.rest = d.rest[size:]
	return number
}

func (d *decoder) sized() []byte {
	size := d.number()
	if size > uint64(len(d.rest)) {
		d.rest, d.err = nil, errMalformed
		return nil
	}
	data := d.rest[:size:size]
	d.rest = d.rest[size:]
	return data
}

func encodeAppend(request *raft.AppendEntriesRequest) []byte {
	size := len(request.ID) + len(request.Addr) + 6*binary.MaxVarintLen64
	for _, entry := range request.Entries {
		size += len(entry.Data) + 2*binary.MaxVarintLen64
	}
	out := appendSized(appendSized(make([]byte, 0, size), request.ID), request.Addr)
	out = appendNumbers(out, request.Term, request.PrevLogEntry, request.PrevLogTerm, request.LeaderCommitIndex)
	for _, entry := range request.Entries {
		out = appendSized(appendSized(appendNumbers(out, entry.Term, uint64(entry.Type)), entry.Extensions), entry.Data)
	}
	return out
}

func decodeAppend(payload []byte) (*raft.AppendEntriesRequest, error) {
	in := decoder{rest: payload}
	request := &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: in.sized(), Addr: in.sized()},
		Term:      in.number(), PrevLogEntry: in.number(), PrevLogTerm: in.number(), LeaderCommitIndex: in.number(),
	}
	for index := request.PrevLogEntry + 1; len(in.rest) > 0; index++ {
		request.Entries = append(request.Entries, &raft.Log{
			Index: index, Term: in.number(), Type: raft.LogType(in.number()), Extensions: in.sized(), Data: in.sized(),
		})
	}
	return request, in.err
}

func encodeAppended(response *raft.AppendEntriesResponse) []byte {
	return appendNumbers(make([]byte, 0, 16), response.Term, response.LastLog, bit(response.Success), bit(response.NoRetryBackoff))
}

func decodeAppended(payload []byte, response *raft.AppendEntriesResponse) error {
	in := decoder{rest: payload}
	*response = raft.AppendEntriesResponse{Term: in.number(), LastLog: in.number(), Success: in.number() == 1, NoRetryBackoff: in.number() == 1}
	return in.err
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
