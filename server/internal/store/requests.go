package store

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/coffer/coffer/internal/storepb"
)

// requests numbers this server's commands, and knows which still await a result.
type requests struct {
	session uint64

	mu      sync.Mutex
	last    uint64
	awaited []uint64 // ascending
}

func newRequests() *requests {
	return &requests{session: rand.Uint64()} // unique, not secret
}

func (r *requests) begin() *storepb.RequestID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last++
	r.awaited = append(r.awaited, r.last)
	return &storepb.RequestID{Session: r.session, Sequence: r.last, Floor: r.awaited[0]}
}

func (r *requests) end(id *storepb.RequestID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, _ := slices.BinarySearch(r.awaited, id.Sequence)
	r.awaited = slices.Delete(r.awaited, i, i+1)
}
