package usage

import (
	"context"
	"slices"
	"time"

	"github.com/coffer/coffer/server/internal/ledgers"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

const MaxStoredSize = maxStoredSize

func (s *Service) Commit(ctx context.Context) error { return s.commit(ctx, 0) }

func (s *Service) CommitSlowly(ctx context.Context, pause time.Duration) error {
	return s.commit(ctx, pause)
}

func (s *Service) Report(ctx context.Context) error { return s.report(ctx, false) }

// SeesCrash reports whether the service takes the run that view shows for a crashed one.
func (s *Service) SeesCrash(view *state.View) bool {
	_, found := s.uncommitted(view)
	return found[string(structs.GapCrash)] != nil
}

func (s *Service) ShrinkTo(ctx context.Context, limit int) error { return s.shrinkTo(ctx, limit) }

func (s *Service) StoredSize() int { return storedSize(s.store.Local()) }

func (s *Service) Pages() int { return len(slices.Collect(s.store.Local().Records(ledgers.Kind, ""))) }
