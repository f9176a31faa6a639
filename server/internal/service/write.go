package service

import (
	"context"
	"errors"
	"time"

	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// Writing is one authorized attempt at a write.
type Writing struct {
	*store.Tx
	Caller *auth.Caller
	// Warnings go to the caller if this attempt commits.
	Warnings []string

	consultedPacks bool
}

// Write commits what build writes. As with [store.Store.Update], build may run
// more than once.
func (s *Service) Write(ctx context.Context, call Call, op Operation, build func(*Writing) error) (structs.WriteMeta, error) {
	done, err := s.write(ctx, call, op, s.store.Update, build)
	return done.WriteMeta, err
}

// written is the outcome of a write.
type written struct {
	structs.WriteMeta
	commit store.Commit
	caller *auth.Caller
}

// An updater is [store.Store.Update], or its eager form.
type updater func(context.Context, string, func(*store.Tx) error) (store.Commit, error)

func (s *Service) write(ctx context.Context, call Call, op Operation, update updater, build func(*Writing) error) (_ written, err error) {
	r := s.begin(call, op)
	defer func() { r.finish(err) }()

	var attempt Writing
	audited := false
	commit, err := update(ctx, "", func(tx *store.Tx) error {
		if err := r.authorize(ctx, tx.View, tx.Now); err != nil {
			return err
		}
		if !audited {
			if err := r.audit(allowed, 0); err != nil {
				return err
			}
			audited = true
		}
		tx.SetAuthor(r.caller.Author)
		attempt = Writing{Tx: tx, Caller: r.caller}
		return build(&attempt)
	})
	if !audited {
		return written{}, r.refuse(err)
	}
	if err = r.conclude(commit.Index, err); err != nil {
		return written{caller: r.caller}, err
	}
	return written{structs.WriteMeta{Index: commit.Index, Warnings: attempt.Warnings}, commit, r.caller}, nil
}

// conclude records the outcome of a write that was audited as allowed.
func (r *request) conclude(index uint64, err error) error {
	if r.audit(outcomeOf(err), index) != nil && err == nil {
		return structs.Errorf(structs.ErrOutcomeUnknown, "the write was applied, but the audit record of its outcome could not be written")
	}
	return noted(err)
}

// Perform runs do once, for an operation that is not one transaction.
func (s *Service) Perform(ctx context.Context, call Call, op Operation, do func(*state.View, *auth.Caller) error) (err error) {
	r := s.begin(call, op)
	defer func() { r.finish(err) }()

	view, err := s.store.Current(ctx)
	if err == nil {
		err = r.authorize(ctx, view, time.Now())
	}
	if err != nil {
		return r.refuse(err)
	}
	if err := r.audit(allowed, 0); err != nil {
		return err
	}
	return r.conclude(0, do(view, r.caller))
}

// errNeedsCurrent ends an eager attempt that is about to do something costly.
var errNeedsCurrent = errors.New("not on a view that may be out of date")
