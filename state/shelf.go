package state

import (
	"iter"
	"strings"

	"github.com/google/btree"
	"github.com/hashicorp/go-memdb"
)

// shelf is a row of variablesTable: the live variables of one namespace, in a
// copy-on-write B-tree. A row for each would cost 400 bytes of memdb's tree, which is
// more than most variables hold, and twice the objects for the collector to mark.
type shelf struct {
	namespace string
	byPath    *btree.BTreeG[shelved]
}

// shelved repeats the path, so that a search follows no pointer to a variable.
type shelved struct {
	path     string
	variable *Variable
}

// shelfDegree is small because a write copies a node on each level.
const shelfDegree = 8

func (s *shelf) id() rowID { return rowID{s.namespace, ""} }

// shelfOf returns a namespace's shelf, or nil if it has no live variable.
func shelfOf(txn *memdb.Txn, namespace string) *shelf {
	found, err := txn.First(variablesTable, primary, rowID{namespace, ""})
	must(err)
	s, _ := found.(*shelf)
	return s
}

func newShelf(namespace string) *shelf {
	return &shelf{namespace, btree.NewG(shelfDegree, func(a, b shelved) bool { return a.path < b.path })}
}

// find returns the variable at path, or nil. s may be nil.
func (s *shelf) find(path string) *Variable {
	if s == nil {
		return nil
	}
	found, _ := s.byPath.Get(shelved{path: path})
	return found.variable
}

// between yields the variables in r. s may be nil.
func (s *shelf) between(r Range) iter.Seq[*Variable] {
	return func(yield func(*Variable) bool) {
		if s == nil {
			return
		}
		walk := s.byPath.AscendGreaterOrEqual
		if r.Reverse {
			walk = s.byPath.DescendLessOrEqual
		}
		walk(shelved{path: startOf(r.Prefix, r.From, r.Reverse)}, func(next shelved) bool {
			return strings.HasPrefix(next.path, r.Prefix) && yield(next.variable)
		})
	}
}
