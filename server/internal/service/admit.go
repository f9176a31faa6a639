package service

import (
	"context"
	"fmt"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/server/internal/admission"
	"github.com/coffer/coffer/structs"
)

// Admit validates what a caller is about to store, and holds it against the
// policy packs. It returns the content to store, which a pack may have mended.
func (s *Service) Admit(ctx context.Context, w *Writing, key structs.Key, content structs.Content) (structs.Content, error) {
	if err := validateVariable(key, content); err != nil {
		return structs.Content{}, err
	}
	return s.consultPacks(ctx, w, admission.Write{Key: key, Content: content})
}

func (s *Service) consultPacks(ctx context.Context, w *Writing, write admission.Write) (structs.Content, error) {
	packs := s.cfg.Admission
	if packs == nil || !packs.Covers(w.View, write.Key) {
		return write.Content, nil
	}
	if w.Eager {
		return structs.Content{}, errNeedsCurrent
	}
	write.Caller, write.MayRead = w.Caller.Identity, w.Caller.Allows(acl.Read, write.Key)
	if stored := w.Variable(write.Key); stored != nil {
		previous, err := s.store.OpenVariable(w.View, stored)
		if err != nil {
			return structs.Content{}, err
		}
		write.Previous = &previous
	}
	result, err := packs.Admit(ctx, w.View, write)
	if err != nil {
		return structs.Content{}, err
	}
	if result.Content.Validate() != nil {
		return structs.Content{}, fmt.Errorf("%w: a remediation left items that cannot be stored", structs.ErrRefused)
	}
	w.Warnings = append(w.Warnings, result.Warnings...)
	return result.Content, nil
}
