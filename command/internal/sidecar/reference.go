package sidecar

import "github.com/coffer/coffer/internal/itemref"

// A reference is an inherited value that names an item.
type reference struct {
	itemref.Ref
	text string
}

func (ref reference) resolve(r *reader) (string, error) {
	s, err := r.read(sourceKey{Kind: kindVariable, Key: ref.Key})
	if err != nil {
		return "", err
	}
	return s.item(ref.Item)
}
