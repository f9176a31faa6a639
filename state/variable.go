package state

import (
	"cmp"
	"iter"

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
	// CreateIndex and CreateTime tell when it last became live, and are 0 while it is not.
	CreateIndex, ModifyIndex uint64
	CreateTime, ModifyTime   int64
	// Versions are newest first. There are none if a lock or metadata created the
	// variable. Locking and restoring raise ModifyIndex without adding one.
	Versions []*VariableVersion
	*Attributes
}

// Attributes are what few variables have. All the others share one zero value,
// so change only those of a clone.
type Attributes struct {
	Presence  Presence
	Lock      *storepb.Lock
	ManagedBy string

	firstTime   int64            // when it was first written, if CreateTime does not tell
	earlyDelete *Removal         // a soft delete that came before the first version
	targets     *storepb.Targets // of the latest version
}

var noAttributes = &Attributes{}

// shared returns a pointer to a that costs no memory if a is zero.
func (a Attributes) shared() *Attributes {
	if a == (Attributes{}) {
		return noAttributes
	}
	return new(a)
}

// Presence says whether readers of items find a variable. Snapshots store its values.
type Presence uint8

const (
	// Live is a variable that can be read, listed and locked.
	Live Presence = iota
	// SoftDeleted is one that is purged after [structs.UndeleteWindow].
	SoftDeleted
	// Retained is one that is kept for good although it has no items: it has only
	// metadata, or its latest version is empty, or was deleted or destroyed in place.
	Retained
)

// Latest returns the newest version, whatever its state, or nil.
func (v *Variable) Latest() *VariableVersion {
	if v == nil || len(v.Versions) == 0 {
		return nil
	}
	return v.Versions[0]
}

// LatestNumber returns the number of the newest version, or 0. v may be nil.
func (v *Variable) LatestNumber() uint32 {
	if latest := v.Latest(); latest != nil {
		return latest.Number
	}
	return 0
}

// Current returns the version that holds the variable's items, or nil if it has none.
func (v *Variable) Current() *VariableVersion {
	if latest := v.Latest(); latest != nil && latest.HasItems() && !latest.Deleted {
		return latest
	}
	return nil
}

// Version returns the version with that number, or nil if none is kept.
func (v *Variable) Version(number uint32) *VariableVersion {
	for _, version := range v.Versions {
		if version.Number == number {
			return version
		}
	}
	return nil
}

// FirstTime returns when v was first written. Unlike CreateTime, it outlasts a delete.
func (v *Variable) FirstTime() int64 {
	first := cmp.Or(v.firstTime, v.CreateTime, v.ModifyTime)
	if n := len(v.Versions); n > 0 {
		return min(first, v.Versions[n-1].Time) // format 1 forgets the time at a delete
	}
	return first
}

// IsBeyondRecovery reports whether v was soft-deleted too long before now, in
// Unix nanoseconds, for that to be undone.
func (v *Variable) IsBeyondRecovery(now int64) bool {
	return v.Presence == SoftDeleted && v.expiry() <= now
}

// IsLive reports whether readers of items find v, which may be nil.
func (v *Variable) IsLive() bool { return v != nil && v.Presence == Live }

func (v *Variable) id() rowID { return rowID{v.Namespace, v.Path} }

// clone returns a copy whose fields and attributes may be changed. It shares v's versions.
func (v *Variable) clone() *Variable {
	next := *v
	next.Attributes = new(*v.Attributes)
	return &next
}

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

// Variable returns the live variable at key, or nil.
func (v *View) Variable(key structs.Key) *Variable {
	id := rowID{key.Namespace, key.Path}
	if v.draft != nil {
		found, _ := v.draft.entry(variablesTable, id).current.(*Variable)
		return found
	}
	found := shelfOf(v.txn, key.Namespace).find(key.Path)
	if v.watches != nil {
		change := v.watchlist.variable(id)
		if found == nil {
			change = v.watchlist.absence(draftKey{variablesTable, id})
		}
		v.watch(v.watchlist.watch(change, v.Index()))
	}
	return found
}

// History returns the variable at key, whatever its [Presence], or nil.
func (v *View) History(key structs.Key) *Variable {
	if live := v.Variable(key); live != nil {
		return live
	}
	return first[Variable](v, deletedTable, rowID{key.Namespace, key.Path})
}

// Range selects variables of one namespace.
type Range struct {
	Namespace, Prefix string
	// From is the path to begin at, in either direction. It need not exist.
	From    string
	Reverse bool
}

// Variables yields the live variables in r, ordered by path.
func (v *View) Variables(r Range) iter.Seq[*Variable] {
	if v.watches != nil {
		v.watch(v.watchlist.watch(v.watchlist.prefix(rowID{r.Namespace, r.Prefix}), v.Index()))
	}
	v.draft.flush()
	return shelfOf(v.txn, r.Namespace).between(r)
}

// Hidden yields the variables in r that are not live, ordered by path.
func (v *View) Hidden(r Range) iter.Seq[*Variable] {
	return between(v, deletedTable, r.Namespace, r.Prefix, r.From, r.Reverse, func(v *Variable) (string, string) { return v.Namespace, v.Path })
}

// Histories yields every variable, the live ones first.
func (v *View) Histories() iter.Seq[*Variable] { return v.histories(nil) }

// histories is [View.Histories] for the namespaces that match.
func (v *View) histories(namespaces idPrefix) iter.Seq[*Variable] {
	return func(yield func(*Variable) bool) {
		for s := range scan[shelf](v, variablesTable, namespaces) {
			for live := range s.between(Range{}) {
				if !yield(live) {
					return
				}
			}
		}
		scan[Variable](v, deletedTable, namespaces)(yield)
	}
}

// Locked yields every variable that has a lock.
func (v *View) Locked() iter.Seq[*Variable] { return scan[Variable](v, lockedTable, nil) }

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
