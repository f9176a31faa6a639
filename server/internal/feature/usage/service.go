// Package usage keeps the record of who read and wrote each variable, and answers
// what follows from it: who has which version, what is unused, and what to rotate
// when a caller can no longer be trusted.
//
// A read costs one entry in a map, its [Marks]. Later a server digests its marks
// into ledgers, one for each variable, and merges those into the stored ones. A
// ledger names values by their fingerprints, not by their versions, so it stays
// right when history is trimmed, a value changes back or is copied, or a backup is
// restored. Merging is idempotent: a mark may be counted twice, but is never
// dropped before it is committed, unless a gap says so.
package usage

import (
	"sync"
	"time"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/store"
)

// Service tracks usage on one server, and has the operations that ask about it.
// It is safe for concurrent use.
type Service struct {
	road      *request.Road
	store     *store.Store
	marks     *Marks
	startTime int64

	certificates certificateCache

	mu sync.Mutex
	// taken are the marks that a commit has yet to digest, ordered by variable and time.
	taken []mark
	// held are the ledgers that await their commit, by ID. None is ever changed.
	held     map[string]*storepb.UsageLedger
	heldUses int
	// lost are the gaps that await their commit.
	lost gaps
	// inherited is what the last run left, until it can be decrypted.
	inherited *storepb.UsageBatch
	// completes holds the start times of the runs whose marks are all committed or here,
	// this one last. A view may show any of them: it may lag, and a commit that failed may still land.
	completes []int64
	// sawOldFormat is set if this run had peers that tracked nothing.
	sawOldFormat bool
}

// New returns the service. marks must be the road's witness.
func New(road *request.Road, marks *Marks) *Service {
	now := time.Now().UnixNano()
	s := &Service{
		road: road, store: road.Store, marks: marks, startTime: now, completes: []int64{now},
		held: map[string]*storepb.UsageLedger{}, lost: gaps{},
	}
	road.Store.Node.Handle(collectMethod, s.answerPeer)
	return s
}

// timeOf converts Unix nanoseconds, of which 0 is the zero time.
func timeOf(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds).UTC()
}
