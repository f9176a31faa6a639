package variables

import (
	"context"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/server/internal/feature/admission"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/structs"
)

// Admit validates what a caller is about to store, checks its references, and holds
// it against the policy packs. It returns the content to store, which may be mended.
func (s *Service) Admit(ctx context.Context, w *request.Writing, key structs.Key, content structs.Content) (structs.Content, error) {
	if err := allMistakes(key.Validate(), content.Validate()); err != nil {
		return structs.Content{}, err
	}
	return s.admit(ctx, w, admission.Write{Key: key, Content: content}, nil)
}

// admit is [Service.Admit] for valid content, in a transaction that also makes the other writes.
func (s *Service) admit(ctx context.Context, w *request.Writing, write admission.Write, others pending) (structs.Content, error) {
	previous, err := storedReferences(w, write.Key)
	if err != nil {
		return structs.Content{}, err
	}
	if write.Content, err = keepReferences(w, write, previous); err != nil {
		return structs.Content{}, err
	}
	return s.admitAsItIs(ctx, w, write, previous, others)
}

// admitAsItIs is admit for content that is meant to replace the previous references.
func (s *Service) admitAsItIs(ctx context.Context, w *request.Writing, write admission.Write, previous structs.Content, others pending) (_ structs.Content, err error) {
	if write.Content, err = s.consultPacks(ctx, w, write); err != nil {
		return structs.Content{}, err
	}
	warnOfUnmarked(w, write)
	return write.Content, checkReferences(w, write, previous, others)
}

func (s *Service) consultPacks(ctx context.Context, w *request.Writing, write admission.Write) (structs.Content, error) {
	if len(write.Content.JSON) > 0 {
		if err := w.Require(2); err != nil {
			return structs.Content{}, err
		}
	}
	packs := s.packs
	if !packs.Covers(w.View, write.Key) {
		return write.Content, nil
	}
	if w.Eager {
		return structs.Content{}, request.ErrNeedsCurrent
	}
	write.Caller = w.Caller.Identity
	write.MayRead = w.Caller.Allows(acl.Read, write.Key)
	if stored := w.Variable(write.Key); stored != nil {
		previous, err := s.road.Store.OpenVariable(w.View, stored)
		if err != nil {
			return structs.Content{}, err
		}
		write.Previous = &previous
	}
	result, err := packs.Admit(ctx, w.View, write)
	if err != nil {
		return structs.Content{}, err
	}
	w.Warnings = admission.JoinWarnings(w.Warnings, result.Warnings)
	return result.Content, nil
}

// echo returns the items for the reply to a write. A caller without read gets
// those that it sent, as a remediation may have drawn on the previous version.
func echo(w *request.Writing, key structs.Key, sent, admitted structs.Content, stored store.Plaintext) Variable {
	if !w.Caller.Allows(acl.Read, key) {
		return Variable{Content: store.Encode(sent)}
	}
	return Variable{Content: stored, parsed: &admitted}
}
