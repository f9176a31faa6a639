package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

// variable is a secret, with its versions from the oldest to the current one.
// No two neighbours are equal.
type variable struct {
	key      structs.Key
	versions []structs.Items

	// What coffer was last seen to hold: its ModifyIndex, and how many versions.
	index uint64
	has   int
}

func isStorable(key structs.Key) bool { return key.Validate() == nil }

func (p *Plan) addVariable(key structs.Key, detail string, versions ...structs.Items) {
	var faults structs.Faults
	faults.Add(key.Validate())
	for _, items := range versions {
		faults.Add(structs.Content{Items: items}.Validate())
	}
	object := &variable{key: key, versions: versions}
	p.add(Step{Kind: variableKind, Namespace: key.Namespace, Name: key.Path, Detail: detail, object: object}, faults.Err())
}

func (v *variable) compare(ctx context.Context, target *api.Client) (Action, error) {
	target = target.InNamespace(v.key.Namespace)
	current, _, err := target.Variable(ctx, v.key.Path, structs.Query{})
	v.index, v.has = current.ModifyIndex, 0
	switch {
	case errors.Is(err, structs.ErrNotFound):
		return Create, nil
	case err != nil:
		return "", err
	case len(v.versions) > 1:
		// A value that came back makes a half-written history look finished, so
		// the history is asked first.
		if v.has, err = v.versionsIn(ctx, target); err != nil {
			return "", err
		} else if 0 < v.has && v.has < len(v.versions) {
			return Resume, nil
		}
	}
	if isContent(current.Content, v.versions[len(v.versions)-1]) {
		return Equal, nil
	}
	return Conflict, nil
}

// versionsIn returns n if coffer's history is exactly the first n versions, and
// else 0.
func (v *variable) versionsIn(ctx context.Context, target *api.Client) (int, error) {
	history, err := target.VariableHistory(ctx, v.key.Path)
	if err != nil || len(history) > len(v.versions) || slices.ContainsFunc(history, func(h structs.VariableVersion) bool { return h.Deleted }) {
		return 0, err
	}
	slices.Reverse(history)
	for i, entry := range history {
		stored, err := target.VariableVersion(ctx, v.key.Path, entry.ModifyIndex)
		if err != nil || !isContent(stored.Content, v.versions[i]) {
			return 0, err
		}
	}
	return len(history), nil
}

func isContent(content structs.Content, items structs.Items) bool {
	return len(content.Binary) == 0 && maps.Equal(content.Items, items)
}

// write is conditional, so that it replaces nothing but what the plan saw.
func (v *variable) write(ctx context.Context, target *api.Client) error {
	target = target.InNamespace(v.key.Namespace)
	for ; v.has < len(v.versions); v.has++ {
		stored, _, err := target.PutVariable(ctx, v.key.Path, structs.Content{Items: v.versions[v.has]}, api.WriteOptions{CAS: &v.index})
		if _, ok := errors.AsType[*structs.ConflictError](err); ok {
			return fmt.Errorf("it is locked in coffer, or has changed there since the plan was made: %w", err)
		} else if err != nil {
			return err
		}
		v.index = stored.ModifyIndex
	}
	return nil
}
