package state_test

import (
	"testing"

	"github.com/hashicorp/go-memdb"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

func woke(watches memdb.WatchSet) bool {
	for changed := range watches {
		select {
		case <-changed:
			return true
		default:
		}
	}
	return false
}

func TestAWatcherWakesOnlyForWhatItRead(t *testing.T) {
	key := func(path string) structs.Key { return structs.Key{Namespace: "n", Path: path} }
	read := func(path string) func(*state.View) { return func(v *state.View) { v.Variable(key(path)) } }
	list := func(prefix string) func(*state.View) {
		return func(v *state.View) { v.Variables(state.Range{Namespace: "n", Prefix: prefix}) }
	}
	purge := func(path string) *storepb.Op { return variableOp(storepb.VariableOp_VERB_PURGE, key(path), "") }
	elsewhere := set(structs.Key{Namespace: "other", Path: "jobs/a"}, "2")
	for name, c := range map[string]struct {
		look        func(*state.View)
		noise, news *storepb.Op
	}{
		"a missing variable":        {read("jobs"), set(key("jobs/a"), "2"), set(key("jobs"), "1")},
		"a variable that changes":   {read("jobs/a"), set(key("jobs/b"), "2"), set(key("jobs/a"), "2")},
		"a variable that goes":      {read("jobs/a"), elsewhere, purge("jobs/a")},
		"a prefix that is a path":   {list("jobs/a"), set(key("jobs/b"), "2"), set(key("jobs/a"), "2")},
		"a prefix that gains one":   {list("jobs/"), set(key("jobs"), "1"), set(key("jobs/c"), "1")},
		"a prefix that loses one":   {list("jo"), set(key("j"), "1"), purge("jobs/b")},
		"a prefix that has nothing": {list("jobs/c"), set(key("jobs/a"), "2"), set(key("jobs/cd"), "1")},
		"a whole namespace":         {list(""), elsewhere, set(key("z"), "1")},
	} {
		t.Run(name, func(t *testing.T) {
			watch := func(view *state.View) memdb.WatchSet {
				watches := memdb.NewWatchSet()
				c.look(view.Watching(watches))
				return watches
			}
			// Topics that share a hash wake each other, but not in store after store.
			disturbed := 0
			const stores = 3
			for range stores {
				m := newMachine(t, "n", "other")
				m.mustApply(set(key("jobs/a"), "1"), set(key("jobs/b"), "1"))
				before := m.View()
				watches := watch(before)
				if m.mustApply(c.noise); woke(watches) {
					disturbed++
				}
				if m.mustApply(c.news); !woke(watches) {
					t.Error("its change did not wake its watcher")
				}
				if !woke(watch(before)) {
					t.Error("a watcher that came late, with a view from before, sleeps on")
				}
				if woke(watch(m.View())) {
					t.Error("a watcher that has the change was woken")
				}
			}
			if disturbed > 1 {
				t.Errorf("another change woke its watcher in %d of %d stores", disturbed, stores)
			}
		})
	}
}
