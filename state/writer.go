package state

import "github.com/hashicorp/go-memdb"

// rowWriter changes the rows of a transaction. It puts live variables on their
// shelves, and keeps the count of each key's ciphertexts. Neither shows before flush.
type rowWriter struct {
	txn     *memdb.Txn
	keys    keyDeltas
	shelves map[string]*shelf // copies, by namespace
}

func newRowWriter(txn *memdb.Txn) *rowWriter {
	return &rowWriter{txn, keyDeltas{}, map[string]*shelf{}}
}

// replace puts after in the place of before. One of them may be nil.
func (w *rowWriter) replace(table string, before, after row) {
	w.keys.add(table, before, -1)
	w.keys.add(table, after, +1)
	switch {
	case table == variablesTable && after == nil:
		v := before.(*Variable)
		w.edit(v.Namespace).byPath.Delete(shelved{path: v.Path})
	case table == variablesTable:
		v := after.(*Variable)
		w.edit(v.Namespace).byPath.ReplaceOrInsert(shelved{v.Path, v})
	case after == nil:
		must(w.txn.Delete(table, before))
	default:
		must(w.txn.Insert(table, after))
	}
}

// edit returns the copy of a namespace's shelf that may be changed.
func (w *rowWriter) edit(namespace string) *shelf {
	s := w.shelves[namespace]
	if s != nil {
		return s
	}
	if stored := shelfOf(w.txn, namespace); stored != nil {
		s = &shelf{namespace, stored.byPath.Clone()}
	} else {
		s = newShelf(namespace)
	}
	w.shelves[namespace] = s
	return s
}

func (w *rowWriter) flush() {
	for _, s := range w.shelves {
		if s.byPath.Len() > 0 {
			must(w.txn.Insert(variablesTable, s))
		} else {
			must(w.txn.Delete(variablesTable, s))
		}
	}
	clear(w.shelves)
	w.keys.flush(w.txn)
}
