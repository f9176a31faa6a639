package state_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// The namespace grows to several levels of its tree and empties again, while every earlier view is being read.
func TestAViewKeepsItsVariablesWhileTheirTreeChanges(t *testing.T) {
	m, random := newMachine(t, "n"), rand.New(rand.NewPCG(1, 2))
	check := func(view *state.View, want map[string]uint64) {
		var listed []string
		for v := range view.Variables(state.Range{Namespace: "n"}) {
			if listed = append(listed, v.Path); v.ModifyIndex != want[v.Path] || view.Variable(v.Key) != v {
				t.Errorf("at index %d, %s has index %d, want %d", view.Index(), v.Path, v.ModifyIndex, want[v.Path])
			}
		}
		if !slices.Equal(listed, slices.Sorted(maps.Keys(want))) {
			t.Errorf("at index %d, %d variables are listed, want %d", view.Index(), len(listed), len(want))
		}
	}
	var readers sync.WaitGroup
	finished := make(chan struct{})
	indexes := map[string]uint64{}
	for _, verb := range []storepb.VariableOp_Verb{storepb.VariableOp_VERB_SET, storepb.VariableOp_VERB_SET, storepb.VariableOp_VERB_PURGE} {
		for numbers := range slices.Chunk(random.Perm(1000), 50) {
			var ops []*storepb.Op
			for _, n := range numbers {
				path := fmt.Sprint("p/", n)
				ops, indexes[path] = append(ops, variableOp(verb, structs.Key{Namespace: "n", Path: path}, "v")), m.index+1
				if verb == storepb.VariableOp_VERB_PURGE {
					delete(indexes, path)
				}
			}
			m.mustApply(ops...)
			view, want := m.View(), maps.Clone(indexes)
			readers.Go(func() {
				check(view, want)
				<-finished
				check(view, want)
			})
		}
	}
	close(finished)
	readers.Wait()
}
