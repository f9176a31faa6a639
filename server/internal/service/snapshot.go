package service

import (
	"context"
	"io"

	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// SaveSnapshot streams a backup to w. It writes nothing if it refuses.
func (s *Service) SaveSnapshot(ctx context.Context, call Call, stale bool, w io.Writer) error {
	op := Operation{Name: "snapshot.save", Permit: Management}
	view, _, err := Read(ctx, s, call, op, structs.Query{Stale: stale}, func(r *Reading) (*state.View, error) {
		r.Index = r.View.Index()
		return r.View, nil
	})
	if err != nil {
		return err
	}
	return s.cfg.Snapshots.Save(view, w)
}

// RestoreSnapshot replaces the state with the backup in r. It reads nothing if
// it refuses the caller.
func (s *Service) RestoreSnapshot(ctx context.Context, call Call, r io.Reader) (restored structs.SnapshotRestore, err error) {
	err = s.Perform(ctx, call, Operation{Name: "snapshot.restore", Permit: Management}, func(asked *state.View, _ *auth.Caller) error {
		checked, err := s.cfg.Snapshots.Check(ctx, r)
		if err != nil {
			return err
		}
		// An upload can take long enough for its token to be revoked.
		restored, err = s.cfg.Snapshots.Restore(ctx, asked, checked, func(tx *store.Tx) error { return s.stillManagement(ctx, tx, call) })
		if err == nil {
			s.cfg.Logger.Warn("restored a backup", "created", restored.Snapshot.CreateTime, "index", restored.Index)
		}
		return err
	})
	return restored, err
}

// stillManagement authorizes again, in a transaction that ends a long operation.
func (s *Service) stillManagement(ctx context.Context, tx *store.Tx, call Call) error {
	caller, err := s.cfg.Auth.Resolve(ctx, tx.View, call.Token, tx.Now)
	if err != nil {
		return err
	}
	return Management(caller)
}
