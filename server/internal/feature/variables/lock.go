package variables

import (
	"cmp"
	"context"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/internal/uuid"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/structs"
)

// AcquireLock locks the variable at key, creating it if need be. Its items stay
// unless content has some.
func (s *Service) AcquireLock(ctx context.Context, call request.Call, key structs.Key, lock structs.Lock, content structs.Content) (Variable, structs.WriteMeta, error) {
	lock = lock.WithDefaults()
	lock.ID = cmp.Or(lock.ID, uuid.New())
	var shown Variable
	op := request.Operation{Name: "lock.acquire", Key: key, Permit: request.May(key, acl.Write)}
	done, err := s.road.Commit(ctx, call, op, func(w *request.Writing) error {
		if err := allMistakes(key.Validate(), lock.Validate(), validateUnlessEmpty(content)); err != nil {
			return err
		}
		held := &storepb.Lock{Id: lock.ID, Ttl: int64(lock.TTL), Delay: int64(lock.LockDelay)}
		shown = Variable{} // an earlier attempt may have set it
		if len(content.Items) > 0 {
			admitted, err := s.Admit(ctx, w, key, content)
			if err != nil {
				return err
			}
			plain := store.Encode(admitted)
			shown = echo(w, key, content, admitted, plain)
			acquire := w.Apply(storepb.VariableOp_VERB_ACQUIRE, key, plain)
			acquire.Lock = held
			return s.keepGenerated(w, acquire, admitted)
		}
		var err error
		if stored := w.Variable(key); stored != nil && w.Caller.Allows(acl.Read, key) {
			shown.Content, err = s.road.Store.OpenVersion(w.View, key, stored.Current())
		}
		w.Apply(storepb.VariableOp_VERB_ACQUIRE, key, nil).Lock = held
		return err
	})
	return s.variableWritten(key, shown, done, err)
}

// RenewLock starts the lock's TTL again. The variable's ModifyIndex stays.
func (s *Service) RenewLock(ctx context.Context, call request.Call, key structs.Key, id string) (Variable, structs.WriteMeta, error) {
	return s.withLock(ctx, call, "lock.renew", storepb.VariableOp_VERB_RENEW, key, id)
}

// ReleaseLock frees the lock at once, and keeps the items.
func (s *Service) ReleaseLock(ctx context.Context, call request.Call, key structs.Key, id string) (Variable, structs.WriteMeta, error) {
	return s.withLock(ctx, call, "lock.release", storepb.VariableOp_VERB_RELEASE, key, id)
}

func (s *Service) withLock(ctx context.Context, call request.Call, name string, verb storepb.VariableOp_Verb, key structs.Key, id string) (Variable, structs.WriteMeta, error) {
	op := request.Operation{Name: name, Key: key, Permit: request.May(key, acl.Write)}
	done, err := s.road.CommitEagerly(ctx, call, op, func(w *request.Writing) error {
		if id == "" {
			return request.Invalid("Lock.ID is empty")
		}
		if w.View.Variable(key) == nil {
			return errNoVariable
		}
		change := w.Apply(verb, key, nil)
		change.Lock = &storepb.Lock{Id: id}
		if verb == storepb.VariableOp_VERB_RENEW && w.View.Conflicts(change) {
			return structs.Errorf(structs.ErrConflict, "the lock has lapsed, or is not held with that ID")
		}
		return nil
	})
	return s.variableWritten(key, Variable{}, done, err)
}

func lockOf(lock *storepb.Lock) *structs.Lock {
	if lock == nil {
		return nil
	}
	return &structs.Lock{ID: lock.Id, TTL: structs.Duration(lock.Ttl), LockDelay: structs.Duration(lock.Delay)}
}
