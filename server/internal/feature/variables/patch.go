package variables

import (
	"context"
	"maps"
	"slices"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/feature/admission"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/structs"
)

// PatchVariable changes some items of the variable at key, which must exist
// unless the check-and-set says that it must not. A caller without read gets
// back only the items that it sent.
func (s *Service) PatchVariable(ctx context.Context, call request.Call, key structs.Key, patch structs.Patch, when Conditions) (Variable, structs.WriteMeta, error) {
	unlock, err := s.takeTurn(ctx, call, key)
	if err != nil {
		return Variable{}, structs.WriteMeta{}, err
	}
	defer unlock()

	var shown store.Plaintext
	op := request.Operation{Name: "variable.patch", Key: key, Permit: request.May(key, acl.Write)}
	done, err := s.road.Commit(ctx, call, op, func(w *request.Writing) error {
		if err := allMistakes(key.Validate(), patch.Validate()); err != nil {
			return err
		}
		set := setOp(key)
		when.applyTo(set)
		if w.View.Conflicts(set) {
			return &store.Conflict{View: w.View, Ops: map[int]*storepb.VariableOp{0: set}}
		}
		when.permit(w, key)
		merged, err := s.merge(ctx, w, key, patch, when)
		if err != nil {
			return err
		}
		shown = store.Encode(merged)
		when.applyTo(w.Apply(storepb.VariableOp_VERB_SET, key, shown))
		if !w.Caller.Allows(acl.Read, key) {
			sent := patch.Apply(structs.Content{})
			shown = store.Encode(sent)
			w.KnowsOnly(key, sent.Names())
		}
		return nil
	})
	return s.variableWritten(key, Variable{Content: shown}, done, err)
}

func (s *Service) merge(ctx context.Context, w *request.Writing, key structs.Key, patch structs.Patch, when Conditions) (structs.Content, error) {
	if when.CAS == nil && w.Variable(key) == nil {
		return structs.Content{}, errNoVariable
	}
	current, err := w.ContentAt(key)
	if err != nil {
		return structs.Content{}, err
	}
	write, err := patched(w, key, current, patch)
	if err != nil {
		return structs.Content{}, err
	}
	return s.admit(ctx, w, write, nil)
}

// patched returns the write that patch makes of the current items at key.
func patched(w *request.Writing, key structs.Key, current structs.Content, patch structs.Patch) (admission.Write, error) {
	write := admission.Write{Key: key, Content: patch.Apply(current)}
	if write.Content.Validate() != nil { // whose own message would tell of items that the caller did not send
		return admission.Write{}, request.Invalid("a patch must leave the variable with at least one item, and within the size limit of %d bytes", structs.MaxVariableSize)
	}
	if !w.Caller.Allows(acl.Read, key) {
		write.Unseen = slices.DeleteFunc(slices.Sorted(maps.Keys(write.Content.Items)), func(name string) bool { return patch.Items[name] != nil })
	}
	return write, nil
}
