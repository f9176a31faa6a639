// Package headstart sends a leader's new entries to its followers while it syncs them.
//
// Raft's library replicates an entry only once the leader has stored it, so a lone
// write would wait for two syncs in a row. Sending sooner is safe, as a follower that
// holds an entry which its leader lost is no different from one whose leader is gone.
// The library still decides what is committed: when it comes to send the same entries,
// it is given the answer that is already on its way.
//
// A change of members gets no head start. A follower that held its own removal, which
// the leader had lost, would neither stand for election nor vote for a shorter log.
package headstart

import (
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
)

// Followers knows which followers hold the whole log, and what they were sent early.
// The zero value knows none. It is safe for concurrent use.
type Followers struct {
	mu    sync.Mutex
	idle  map[raft.Server]raft.AppendEntriesRequest // the next for each, without its entries
	early map[raft.ServerID]sent
}

type sent struct {
	term, previous uint64
	entries        int
	answer         <-chan peer.Result
}

// Accepted notes that a follower has taken request, and that no other is under way.
func (f *Followers) Accepted(follower raft.Server, request raft.AppendEntriesRequest) {
	if n := len(request.Entries); n > 0 {
		last := request.Entries[n-1]
		request.PrevLogEntry, request.PrevLogTerm, request.Entries = last.Index, last.Term, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.idle == nil {
		f.idle, f.early = map[raft.Server]raft.AppendEntriesRequest{}, map[raft.ServerID]sent{}
	}
	f.idle[follower] = request
}

// Offer calls send, which must not block, for each idle follower that lacks just these
// entries. They must be new ones of the leader's own term.
func (f *Followers) Offer(entries []*raft.Log, send func(raft.Server, *raft.AppendEntriesRequest) <-chan peer.Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer clear(f.idle) // they are all behind now
	if slices.ContainsFunc(entries, func(entry *raft.Log) bool { return entry.Type == raft.LogConfiguration }) {
		return
	}
	for follower, request := range f.idle {
		if request.Term == entries[0].Term && request.PrevLogEntry+1 == entries[0].Index {
			request.Entries = entries
			f.early[follower.ID] = sent{request.Term, request.PrevLogEntry, len(entries), send(follower, &request)}
		}
	}
}

// Claim is for a request that Raft is about to send. It returns how many of its first
// entries went early, if any did, and where the answer to those arrives.
func (f *Followers) Claim(follower raft.Server, request *raft.AppendEntriesRequest) (entries int, answer <-chan peer.Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.idle, follower)
	if len(request.Entries) == 0 {
		return 0, nil
	}
	early := f.early[follower.ID]
	delete(f.early, follower.ID)
	if early.term != request.Term || early.previous != request.PrevLogEntry || early.entries > len(request.Entries) {
		return 0, nil
	}
	return early.entries, early.answer
}
