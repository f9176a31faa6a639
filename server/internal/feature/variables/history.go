package variables

import (
	"cmp"
	"context"
	"time"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/feature/admission"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// mayReadHistory needs read from a policy: a workload's implicit access is to
// the secrets that it needs now.
func mayReadHistory(key structs.Key) request.Permit {
	return func(c *auth.Caller) error {
		return auth.Require(c.AllowsByPolicy(acl.Read, key), "history needs a policy that grants read on the path")
	}
}

// History describes the versions of the variable at key, newest first.
func (s *Service) History(ctx context.Context, call request.Call, key structs.Key, q structs.Query) ([]structs.VariableVersion, structs.QueryMeta, error) {
	op := request.Operation{Name: "variable.history", Key: key, Permit: mayReadHistory(key)}
	return request.Read(ctx, s.road, call, op, q, func(r *request.Reading) ([]structs.VariableVersion, error) {
		stored := recoverable(r.History(key), time.Now())
		if stored == nil {
			return nil, absent(r, key)
		}
		r.Index = stored.ModifyIndex
		changes := stored.Changes()
		versions := make([]structs.VariableVersion, len(changes))
		for i, c := range changes {
			versions[i] = structs.VariableVersion{ModifyIndex: c.Index, ModifyTime: c.Time, Deleted: c.Version == nil}
			versions[i].Author, versions[i].AuthorName = auth.DescribeAuthor(r, c.Author)
		}
		return versions, nil
	})
}

// ReadVersion returns the variable at key as the write at index left it.
func (s *Service) ReadVersion(ctx context.Context, call request.Call, key structs.Key, index uint64, q structs.Query) (Variable, structs.QueryMeta, error) {
	if q.Resolve != nil && *q.Resolve {
		return Variable{}, structs.QueryMeta{}, request.Invalid("an earlier version is not resolved, as its targets may have had other values")
	}
	op := request.Operation{Name: "variable.version", Key: key, Permit: mayReadHistory(key)}
	q.WaitIndex = 0 // a version never changes
	return request.Read(ctx, s.road, call, op, q, func(r *request.Reading) (Variable, error) {
		stored := recoverable(r.History(key), time.Now())
		if stored == nil {
			return Variable{}, absent(r, key)
		}
		r.Index = stored.ModifyIndex
		version, err := findVersion(stored, index)
		if err != nil {
			return Variable{}, err
		}
		metadata := store.Metadata(stored)
		metadata.ModifyIndex, metadata.ModifyTime = index, version.Time
		r.Index = index
		content, err := s.openForReply(r, call, key, version)
		return Variable{VariableMetadata: metadata, Content: content}, err
	})
}

// Rollback writes an old version again, as a new one. It also undoes a soft delete.
func (s *Service) Rollback(ctx context.Context, call request.Call, key structs.Key, index uint64, when Conditions) (Variable, structs.WriteMeta, error) {
	var plain store.Plaintext
	op := request.Operation{Name: "variable.rollback", Key: key, Permit: func(c *auth.Caller) error {
		return cmp.Or(mayReadHistory(key)(c), mayWrite(c, key))
	}}
	done, err := s.road.Commit(ctx, call, op, func(w *request.Writing) error {
		content, err := s.oldContent(w, key, index)
		if err != nil {
			return err
		}
		previous, err := storedReferences(w, key)
		if err != nil {
			return err
		}
		when.permit(w, key)
		if content, err = s.admitAsItIs(ctx, w, admission.Write{Key: key, Content: content}, previous, nil); err != nil {
			return err
		}
		plain = store.Encode(content)
		set := w.Apply(storepb.VariableOp_VERB_SET, key, plain)
		when.applyTo(set)
		return s.keepGenerated(w, set, content)
	})
	return s.variableWritten(key, Variable{Content: plain}, done, err)
}

func (s *Service) oldContent(w *request.Writing, key structs.Key, index uint64) (structs.Content, error) {
	stored := recoverable(w.History(key), w.Now)
	if stored == nil {
		return structs.Content{}, errNoVariable
	}
	version, err := findVersion(stored, index)
	if err != nil {
		return structs.Content{}, err
	}
	return s.contentOf(w.View, key, version)
}

// contentOf decrypts and parses a version. A nil one has no items.
func (s *Service) contentOf(view *state.View, key structs.Key, version *state.VariableVersion) (structs.Content, error) {
	plain, err := s.road.Store.OpenVersion(view, key, version)
	if err != nil {
		return structs.Content{}, err
	}
	return plain.Decode()
}

// recoverable hides a variable that was soft-deleted too long ago, whether or
// not it has been swept away yet, and one that has only metadata.
func recoverable(stored *state.Variable, now time.Time) *state.Variable {
	if !stored.HasHistory(now.UnixNano()) {
		return nil
	}
	return stored
}

func findVersion(stored *state.Variable, index uint64) (*state.VariableVersion, error) {
	if current := stored.Current(); current != nil && index == stored.ModifyIndex {
		return current, nil // a lock or a restore may have raised the index since
	}
	for _, version := range stored.Versions {
		if version.Index == index && version.HasItems() {
			return version, nil
		}
	}
	return nil, structs.Errorf(structs.ErrNotFound, "the variable's history has no items at that index")
}
