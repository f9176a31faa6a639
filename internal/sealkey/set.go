package sealkey

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// Set is the keys that a source lists: one, or more during a rotation. It is
// safe for concurrent use.
type Set struct {
	source *Source // nil for a fixed set

	mu     sync.RWMutex
	listed []Key
	seen   map[string]Key
}

// NewSet returns a fixed set of at least one key.
func NewSet(keys ...Key) *Set {
	s := &Set{seen: map[string]Key{}}
	s.list(keys)
	return s
}

// Load reads the keys of a source. For a key file that does not exist, the
// error matches [io/fs.ErrNotExist].
func Load(ctx context.Context, source Source) (*Set, error) {
	s := &Set{source: &source, seen: map[string]Key{}}
	if err := s.Reload(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload reads the source again. On an error the set stays as it was.
func (s *Set) Reload(ctx context.Context) error {
	if s.source == nil {
		return nil
	}
	keys, err := s.source.read(ctx)
	if err != nil {
		return err
	}
	s.list(keys)
	return nil
}

func (s *Set) list(keys []Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = slices.Clone(keys)
	for _, key := range keys {
		s.seen[key.id] = key
	}
}

// Keys returns what the source listed when it was last read, in its order.
func (s *Set) Keys() []Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.listed)
}

// IDs returns the IDs of [Set.Keys].
func (s *Set) IDs() []string {
	var ids []string
	for _, key := range s.Keys() {
		ids = append(ids, key.id)
	}
	return ids
}

// Lookup finds any key that the source has listed since [Load], so that a slip
// in editing a key file cannot take a key away from a running server.
func (s *Set) Lookup(id string) (Key, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	key, ok := s.seen[id]
	return key, ok
}

// Unwrap is [Key.Unwrap] with the key that wrapped names.
func (s *Set) Unwrap(wrapped, context []byte) ([]byte, error) {
	id, err := wrappedBy(wrapped)
	if err != nil {
		return nil, err
	}
	key, ok := s.Lookup(id)
	if !ok {
		return nil, fmt.Errorf("it was sealed with seal key %s, which is not in %s", id, s.Origin())
	}
	return key.Unwrap(wrapped, context)
}

// Origin names the source, for use in a message.
func (s *Set) Origin() string {
	if s.source == nil {
		return "the seal keys given"
	}
	return s.source.String()
}
