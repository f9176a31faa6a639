package variables

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// Variable is a variable whose content has not been parsed.
type Variable struct {
	structs.VariableMetadata
	Content store.Plaintext
	// parsed is the same content, if the write that is being answered had it at hand.
	parsed *structs.Content
}

// Decode returns v's content. Do not change it.
func (v Variable) Decode() (structs.Content, error) {
	if v.parsed != nil {
		return *v.parsed, nil
	}
	return v.Content.Decode()
}

// Digest writes all that v says to hash, without a copy of the content.
func (v Variable) Digest(hash io.Writer) error {
	if _, err := hash.Write(v.Content); err != nil {
		return err
	}
	v.Content = nil
	return json.NewEncoder(hash).Encode(v)
}

// openForReply decrypts a version, once there is room for the reply that holds it.
func (s *Service) openForReply(r *request.Reading, call request.Call, key structs.Key, version *state.VariableVersion) (store.Plaintext, error) {
	if !call.SharesContent {
		if err := r.ReserveVersion(version); err != nil {
			return nil, err
		}
	}
	return s.road.Store.OpenVersion(r.View, key, version)
}

var errNoVariable = structs.Errorf(structs.ErrNotFound, "variable not found")

// ReadVariable returns the variable at key. Unless q says otherwise, a workload gets
// it resolved: one that does not know of references would take their text for a secret.
func (s *Service) ReadVariable(ctx context.Context, call request.Call, key structs.Key, q structs.Query) (Variable, structs.QueryMeta, error) {
	op := request.Operation{Name: "variable.read", Key: key, Permit: request.May(key, acl.Read)}
	return request.Read(ctx, s.road, call, op, q, func(r *request.Reading) (Variable, error) {
		stored := r.Variable(key)
		if stored == nil {
			return Variable{}, absent(r, key)
		}
		r.Index, r.ShowsIndex = stored.ModifyIndex, !stored.HasReferences()
		content, err := s.openForReply(r, call, stored.Key, stored.Current())
		if err == nil && stored.HasReferences() && *cmp.Or(q.Resolve, new(r.Caller.Workload != nil)) {
			content, err = s.road.ResolvePlaintext(r, key, content)
		}
		return Variable{VariableMetadata: metadataFor(r.Caller, stored), Content: content}, err
	})
}

// absent reports a missing variable. Only a delete can have made it so, so a wait
// is held against the namespace's last delete. The client is told the index of all
// variables, as in Nomad.
func absent(r *request.Reading, key structs.Key) error {
	r.Index = r.Usage(key.Namespace).DeleteIndex
	r.Reported = r.VariablesIndex()
	return errNoVariable
}

// metadataFor hides the lock, whose ID lets anyone act as its holder, from all
// but management.
func metadataFor(caller *auth.Caller, stored *state.Variable) structs.VariableMetadata {
	metadata := store.Metadata(stored)
	if stored.Lock != nil && caller.IsManagement() {
		metadata.Lock = lockOf(stored.Lock)
	}
	return metadata
}

// Conditions are what must hold for a write to apply.
type Conditions struct {
	// CAS is the ModifyIndex that the variable must have; 0 if it must be absent.
	CAS *uint64
	// LockID is the lock that the writer holds.
	LockID string
	// Force lets the write break references: put plain text in the place of one, or
	// remove what others refer to.
	Force bool
}

// permit lifts the refusals that c waives for the variable at key.
func (c Conditions) permit(w *request.Writing, key structs.Key) {
	if c.Force {
		w.Force(key)
	}
}

func (c Conditions) applyTo(op *storepb.VariableOp) {
	op.Cas = c.CAS
	if c.LockID != "" {
		op.Lock = &storepb.Lock{Id: c.LockID}
	}
}

// PutVariable replaces the items of the variable at key, or creates it.
func (s *Service) PutVariable(ctx context.Context, call request.Call, key structs.Key, content structs.Content, when Conditions) (Variable, structs.WriteMeta, error) {
	if len(content.Items) == 0 { // before the permission, as in Nomad
		return Variable{}, structs.WriteMeta{}, allMistakes(key.Validate(), content.Validate())
	}
	if s.packs.Covers(s.road.Store.Local(), key) {
		// Packs see the previous version, which makes the put race as a patch does.
		unlock, err := s.takeTurn(ctx, call, key)
		if err != nil {
			return Variable{}, structs.WriteMeta{}, err
		}
		defer unlock()
	}
	var shown Variable
	op := request.Operation{Name: "variable.put", Key: key, Permit: request.May(key, acl.Write)}
	done, err := s.road.CommitEagerly(ctx, call, op, func(w *request.Writing) error {
		when.permit(w, key)
		admitted, err := s.Admit(ctx, w, key, content)
		if err != nil {
			return err
		}
		plain := store.Encode(admitted)
		set := w.Apply(storepb.VariableOp_VERB_SET, key, plain)
		when.applyTo(set)
		shown = echo(w, key, content, admitted, plain)
		return s.keepGenerated(w, set, admitted)
	})
	return s.variableWritten(key, shown, done, err)
}

// DeleteVariable removes the variable at key. Unless soft, its history goes too.
func (s *Service) DeleteVariable(ctx context.Context, call request.Call, key structs.Key, when Conditions, soft bool) (structs.WriteMeta, error) {
	op := request.Operation{Name: "variable.purge", Key: key, Permit: request.May(key, acl.Destroy)}
	if soft {
		op.Name = "variable.delete"
	}
	done, err := s.road.CommitEagerly(ctx, call, op, func(w *request.Writing) error {
		// An invalid path passes, as in Nomad: nothing is there.
		if key.Validate() == nil {
			when.permit(w, key)
			w.Apply(deleteVerb(soft), key, nil).Cas = when.CAS
		}
		return nil
	})
	return done.WriteMeta, s.explainConflict(done.Caller, err)
}

func deleteVerb(soft bool) storepb.VariableOp_Verb {
	if soft {
		return storepb.VariableOp_VERB_DELETE
	}
	return storepb.VariableOp_VERB_PURGE
}

// allMistakes reports those that are not nil together.
func allMistakes(errs ...error) error {
	var faults structs.Faults
	for _, err := range errs {
		faults.Add(err)
	}
	return faults.Err()
}

// variableWritten makes the reply to a write of one variable. Whoever could
// write a locked one holds its lock, and is shown it.
func (s *Service) variableWritten(key structs.Key, shown Variable, done request.Committed, err error) (Variable, structs.WriteMeta, error) {
	if err != nil {
		return Variable{}, structs.WriteMeta{}, s.explainConflict(done.Caller, err)
	}
	shown.VariableMetadata = stamped(key, done.Stamps[0])
	return shown, done.WriteMeta, nil
}

func stamped(key structs.Key, stamp *storepb.Result_Stamp) structs.VariableMetadata {
	return structs.VariableMetadata{
		Namespace: key.Namespace, Path: key.Path,
		CreateIndex: stamp.CreateIndex, CreateTime: stamp.CreateTime,
		ModifyIndex: stamp.ModifyIndex, ModifyTime: stamp.ModifyTime,
		Lock: lockOf(stamp.Lock),
	}
}

// explainConflict turns the conflict of a single operation into what its caller
// may see of it. Other errors pass.
func (s *Service) explainConflict(caller *auth.Caller, err error) error {
	if conflict, ok := errors.AsType[*store.Conflict](err); ok {
		current, err := s.conflictingVariable(caller, conflict.View, conflict.Ops[0])
		if err != nil {
			return err
		}
		return &structs.ConflictError{Current: current}
	}
	return err
}

// conflictingVariable returns the variable that failed op's check-and-set, or only its name
// if it is absent or the obstacle is a lock.
func (s *Service) conflictingVariable(caller *auth.Caller, view *state.View, op *storepb.VariableOp) (structs.Variable, error) {
	key := structs.Key{Namespace: op.Namespace, Path: op.Path}
	stored := view.Variable(key)
	if stored == nil || op.Cas == nil || *op.Cas == stored.ModifyIndex {
		return structs.Variable{VariableMetadata: structs.VariableMetadata{Namespace: key.Namespace, Path: key.Path}}, nil
	}
	var current structs.Variable
	var err error
	if caller.Allows(acl.Read, key) {
		current, err = s.road.Store.OpenVariable(view, stored)
	}
	current.VariableMetadata = metadataFor(caller, stored)
	return current, err
}
