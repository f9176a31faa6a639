package state

import (
	"iter"
	"strings"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/structs"
)

// Sealed is ciphertext, and the ID of the keyring key that opens it.
type Sealed struct {
	KeyID      string
	Ciphertext []byte
}

// Variable is a stored variable.
type Variable struct {
	structs.Key
	CreateIndex, ModifyIndex uint64
	CreateTime, ModifyTime   int64
	// Versions are newest first. There are none if a lock created the variable.
	// Locking and restoring raise ModifyIndex without adding one.
	Versions  []*VariableVersion
	Lock      *storepb.Lock
	ManagedBy string
}

// VariableVersion is the content that one write stored, or the mark of a soft
// delete.
type VariableVersion struct {
	Index  uint64
	Time   int64
	Author string
	Sealed
}

// IsDelete reports whether v marks a soft delete.
func (v *VariableVersion) IsDelete() bool { return v.KeyID == "" }

// Current returns the version that holds the variable's items, or nil if it has none.
func (v *Variable) Current() *VariableVersion {
	if len(v.Versions) == 0 || v.Versions[0].IsDelete() {
		return nil
	}
	return v.Versions[0]
}

// IsBeyondRecovery reports whether v was soft-deleted too long before now, in
// Unix nanoseconds, for that to be undone.
func (v *Variable) IsBeyondRecovery(now int64) bool {
	return v.isDeleted() && now-v.ModifyTime >= int64(structs.UndeleteWindow)
}

func (v *Variable) id() rowID { return makeID(v.Namespace, v.Path) }

// isDeleted reports whether v belongs in deletedTable.
func (v *Variable) isDeleted() bool { return v.CreateIndex == 0 }

// size is what v counts towards its namespace's quota.
func (v *Variable) size() int64 {
	if v == nil {
		return 0
	}
	size := len(v.Path)
	for _, version := range v.Versions {
		size += len(version.Ciphertext)
	}
	return int64(size)
}

func (v *Variable) modifyIndex() uint64 {
	if v == nil {
		return 0
	}
	return v.ModifyIndex
}

// Variable returns the variable at key, or nil.
func (v *View) Variable(key structs.Key) *Variable {
	return first[Variable](v, variablesTable, makeID(key.Namespace, key.Path))
}

// History returns the variable at key or, if it was soft-deleted, what is left
// of it: a Variable with no CreateIndex, whose newest version marks the delete.
func (v *View) History(key structs.Key) *Variable {
	if live := v.Variable(key); live != nil {
		return live
	}
	return first[Variable](v, deletedTable, makeID(key.Namespace, key.Path))
}

// Range selects variables of one namespace.
type Range struct {
	Namespace, Prefix string
	// From is the path to begin at, in either direction. It need not exist.
	From    string
	Reverse bool
}

// Variables yields the variables in r, ordered by path.
func (v *View) Variables(r Range) iter.Seq[*Variable] {
	prefix := makePrefix(r.Namespace, r.Prefix)
	if v.watches != nil {
		for range scan[Variable](v, variablesTable, prefix) {
			break // only to watch the prefix, which seeking cannot
		}
	}
	start := makeID(r.Namespace, max(r.Prefix, r.From))
	if end := r.Prefix + "\xff"; r.Reverse && (r.From == "" || r.From > end) {
		start = makeID(r.Namespace, end)
	} else if r.Reverse {
		start = makeID(r.Namespace, r.From)
	}
	return func(yield func(*Variable) bool) {
		for variable := range seek[Variable](v, variablesTable, start, r.Reverse) {
			if variable.Namespace != r.Namespace || !strings.HasPrefix(variable.Path, r.Prefix) || !yield(variable) {
				return
			}
		}
	}
}

// Histories yields every variable, live and then soft-deleted, as [View.History]
// would return it.
func (v *View) Histories() iter.Seq[*Variable] { return v.histories(rowID{}) }

func (v *View) histories(prefix rowID) iter.Seq[*Variable] {
	return func(yield func(*Variable) bool) {
		for _, table := range []string{variablesTable, deletedTable} {
			for variable := range scan[Variable](v, table, prefix) {
				if !yield(variable) {
					return
				}
			}
		}
	}
}

// Deleted yields every soft-deleted variable.
func (v *View) Deleted() iter.Seq[*Variable] { return scan[Variable](v, deletedTable, rowID{}) }

// Locked yields every variable that has a lock.
func (v *View) Locked() iter.Seq[*Variable] { return scan[Variable](v, lockedTable, rowID{}) }

// VariablesIndex returns the index of the last change to any variable. It
// watches nothing.
func (v *View) VariablesIndex() uint64 { return max(v.meta.variablesIndex, v.meta.baseIndex) }

// Usage is the account of a namespace's variables.
type Usage struct {
	// ChangeIndex and DeleteIndex tell when one was last changed in any way,
	// and last deleted.
	ChangeIndex, DeleteIndex uint64
	Bytes                    int64
}

// Usage returns the account of a namespace. It watches nothing.
func (v *View) Usage(namespace string) Usage {
	t := v.unwatched().tally(namespace)
	return Usage{max(t.changeIndex, v.meta.baseIndex), max(t.deleteIndex, v.meta.baseIndex), t.bytes}
}
