package usage

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/backoff"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/leader"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
)

const (
	// trackingVersion is the first format that stores usage.
	trackingVersion = 2
	commitInterval  = time.Minute
	// A transaction takes ledgers until it has this many, or this many bytes of pages.
	batchLedgers = 512
	batchBytes   = 2 << 20
	// A regular commit is spread over about half its interval, in steps that are not
	// too small to be worth a write. All at once, a fleet's would stall its requests.
	commitSteps    = 150
	stepPause      = commitInterval / 2 / commitSteps
	minStepLedgers = 64
)

// Tasks returns the background work.
func (s *Service) Tasks() []leader.Task {
	// Servers that started together would otherwise all want the same page at the same time.
	due := time.Now().Add(commitInterval + rand.N(commitInterval/12))
	commitWhenDue := func(ctx context.Context, _ *state.View, now time.Time) (time.Duration, error) {
		if now.Before(due) {
			return due.Sub(now), nil
		}
		due = now.Add(commitInterval)
		err := s.commit(ctx, stepPause)
		return time.Until(due), unlessTransient(err)
	}
	return []leader.Task{
		{Name: "usage-run", EveryServer: true, Step: s.keepReported},
		{Name: "usage-digest", EveryServer: true, Step: s.makeRoom, Wake: s.marks.filling},
		{Name: "usage-commit", EveryServer: true, Step: commitWhenDue},
		{Name: "usage-trim", Step: s.trim},
	}
}

// unlessTransient hides a lack of quorum, which has its own alert, and loses no mark.
func unlessTransient(err error) error {
	if store.IsTransient(err) {
		return nil
	}
	return err
}

func (s *Service) makeRoom(context.Context, *state.View, time.Time) (time.Duration, error) {
	if s.marks.areFilling() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.digest()
	}
	return leader.Idle, nil
}

// keepReported commits this server's run as soon as it can, and again after a
// restore, which wakes every task.
func (s *Service) keepReported(ctx context.Context, _ *state.View, _ time.Time) (time.Duration, error) {
	view, err := s.store.Current(ctx)
	if err != nil {
		return time.Second, unlessTransient(err)
	}
	if view.ClusterVersion() < trackingVersion {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sawOldFormat = true
		return time.Second, nil
	}
	if err := s.report(ctx, false); err != nil {
		return time.Second, unlessTransient(err)
	}
	return leader.Idle, nil
}

// report commits this server's run and the gaps that it knows of, if either is news.
func (s *Service) report(ctx context.Context, closed bool) error {
	var reported gaps
	_, err := s.store.Update(ctx, store.System, func(tx *store.Tx) error {
		s.mu.Lock()
		reported = s.unreported(tx.View, tx.Now.UnixNano())
		s.mu.Unlock()
		putGaps(tx, reported)

		id := s.store.Node.ID()
		run := &storepb.UsageRun{Server: s.serverName(), StartTime: s.startTime, BaseIndex: tx.View.BaseIndex(), Closed: closed}
		if stored, _ := state.Get[*storepb.UsageRun](tx, id); !proto.Equal(stored.Value, run) {
			store.Put(tx, id, run)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.lost, func(reason string, gap *storepb.UsageGap) bool { return gap.Until <= reported[reason].GetUntil() })
	return nil
}

func (s *Service) serverName() string {
	self, _ := s.store.Node.Find(s.store.Node.ID()) // a server that was removed commits nothing
	return self.Name
}

func putGaps(tx *store.Tx, found gaps) {
	for reason, gap := range found {
		if stored, ok := state.Get[*storepb.UsageGap](tx, reason); !ok || gap.Until > stored.Value.Until {
			store.Put(tx, reason, gap)
		}
	}
}

// commit merges all that the server holds into the stored ledgers. It digests the marks
// step by step, as their ledgers take several times their memory, and pauses between steps.
func (s *Service) commit(ctx context.Context, pause time.Duration) error {
	view, err := s.store.Current(ctx)
	if err != nil || view.ClusterVersion() < trackingVersion {
		return err
	}
	s.mu.Lock()
	s.openInheritance(view)
	s.takeMarks()
	step := batchLedgers
	if pause > 0 {
		step = max(minStepLedgers, len(s.taken)/commitSteps+1)
	}
	s.mu.Unlock()
	for more := true; more; {
		var held map[string]*ledger
		held, more = s.nextBatch(step)
		step = max(step, len(held)/commitSteps+1) // a query digests all marks at once
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(held)), step) {
			if err := cmp.Or(s.commitLedgers(ctx, ids, held), backoff.Sleep(ctx, pause)); err != nil {
				s.nextBatch(math.MaxInt) // only what is held is bounded
				return err
			}
		}
	}
	return nil
}

// nextBatch digests the taken marks of so many variables. It returns all the
// ledgers that are then held, and whether marks are left.
func (s *Service) nextBatch(variables int) (held map[string]*ledger, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.digestTaken(variables)
	return maps.Clone(s.held), len(s.taken) > 0
}

func (s *Service) commitLedgers(ctx context.Context, ids []string, held map[string]*ledger) error {
	for len(ids) > 0 {
		var taken int
		_, err := s.store.Update(ctx, store.System, func(tx *store.Tx) (err error) {
			taken, err = s.putLedgers(tx, ids, held)
			return err
		})
		if err != nil {
			return err
		}
		s.release(ids[:taken], held)
		ids = ids[taken:]
	}
	return nil
}

// uncommitted returns all that a view, which is current, may lack of this server's record.
func (s *Service) uncommitted(view *state.View) (map[string]*ledger, gaps) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openInheritance(view)
	s.digest()
	return maps.Clone(s.held), s.unreported(view, time.Now().UnixNano())
}

// putLedgers writes as many of the ledgers as a transaction takes, and returns their number.
func (s *Service) putLedgers(tx *store.Tx, ids []string, held map[string]*ledger) (taken int, _ error) {
	pages := s.editPages(tx)
	for ; taken < min(len(ids), batchLedgers) && pages.size < batchBytes; taken++ {
		if err := pages.merge(ids[taken], held[ids[taken]]); err != nil {
			return 0, err
		}
	}
	return taken, pages.save()
}

// release drops the ledgers that were committed, unless they have grown since.
func (s *Service) release(ids []string, committed map[string]*ledger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if l := s.held[id]; l == committed[id] {
			s.heldUses -= len(l.Uses)
			delete(s.held, id)
		}
	}
	if len(s.held) == 0 {
		s.held = map[string]*ledger{} // a map never shrinks
	}
}
