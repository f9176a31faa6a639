package state

import (
	"github.com/hashicorp/go-memdb"

	"github.com/coffer/coffer/structs"
)

// View is the state at one index. What it returns is shared: copy before
// changing anything.
type View struct {
	txn       *memdb.Txn
	meta      *meta
	replaced  <-chan struct{}
	watchlist *watchlist
	watches   memdb.WatchSet
	observer  Observer
	draft     *draft // only while commands are being applied
}

// Watching returns the same state, but each read through it adds to watches a
// channel that closes when the answer may have changed. Unlike v, the result is
// not safe for concurrent use.
func (v *View) Watching(watches memdb.WatchSet) *View {
	watches.Add(v.replaced)
	watching := *v
	watching.watches = watches
	return &watching
}

// An Observer learns which versions are decrypted through a view.
type Observer interface {
	Opened(key structs.Key, version *VariableVersion)
}

// ObservedBy returns the same state, with observer in the place of any other.
func (v *View) ObservedBy(observer Observer) *View {
	observed := *v
	observed.observer = observer
	return &observed
}

// Unobserved returns the same state, for decrypting what no caller will be shown.
func (v *View) Unobserved() *View { return v.ObservedBy(nil) }

// NoteOpened tells the view's observer, if it has one, that a version was decrypted.
func (v *View) NoteOpened(key structs.Key, version *VariableVersion) {
	if v.observer != nil {
		v.observer.Opened(key, version)
	}
}

func (v *View) watch(changed <-chan struct{}) {
	if v.watches != nil {
		v.watches.Add(changed)
	}
}

// Index returns the index of the last command in the view.
func (v *View) Index() uint64 { return v.meta.index }

// BaseIndex returns the index that the last restore of a backup lifted the state
// to, or 1 if there has been none.
func (v *View) BaseIndex() uint64 { return v.meta.baseIndex }

// ActiveKey returns the ID of the key that new ciphertext must use, or "" before
// there is one, and how much ciphertext was proposed under it.
func (v *View) ActiveKey() (id string, uses uint64) { return v.meta.activeKey, v.meta.keyUses }

func (v *View) tally(name string) tally {
	if t := first[tally](v, talliesTable, rowID{"", name}); t != nil {
		return *t
	}
	return tally{name: name}
}

// unwatched returns v without its watches.
func (v *View) unwatched() *View {
	if v.watches == nil {
		return v
	}
	return &View{txn: v.txn, meta: v.meta, replaced: v.replaced, watchlist: v.watchlist}
}
