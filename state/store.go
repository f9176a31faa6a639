// Package state is coffer's replicated state machine: the tables, how each Raft
// command changes them, and their snapshots.
//
// It holds variables, and records of any kind that the stored schema defines.
// It never sees plaintext, a clock or randomness, so that every server that
// applies the same log holds the same state.
//
// The package serves coffer's own server, and is of no use to clients.
package state

import (
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/go-memdb"
	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
)

// Store is the state machine. [Store.View] and [Store.Index] are safe for
// concurrent use; the other methods must be called one at a time.
type Store struct {
	current  atomic.Pointer[database]
	index    atomic.Uint64
	sessions sessions
}

// database is the state between two restores.
type database struct {
	*memdb.MemDB
	replaced  chan struct{} // closed by the restore that ends it
	watchlist *watchlist
	// latest spares readers making a view each. It is nil during a commit, which
	// wakes watchers before it returns.
	latest atomic.Pointer[View]
}

// New returns an empty store.
func New() *Store {
	s := &Store{sessions: sessions{}}
	s.current.Store(newDatabase())
	return s
}

func newDatabase() *database {
	db, err := memdb.NewMemDB(schema())
	must(err)
	txn := db.Txn(true)
	must(txn.Insert(metaTable, &meta{version: 1, baseIndex: 1}))
	must(txn.Insert(metaTable, &rulesMark{}))
	txn.Commit()
	return &database{MemDB: db, replaced: make(chan struct{}), watchlist: newWatchlist()}
}

func (db *database) commit(txn *memdb.Txn) {
	db.latest.Store(nil)
	txn.Commit()
	db.latest.Store(db.view(db.Txn(false)))
}

// Index returns the index of the last command applied.
func (s *Store) Index() uint64 { return s.index.Load() }

// View returns the state as it is now. Later commands do not change the view.
func (s *Store) View() *View {
	db := s.current.Load()
	if view := db.latest.Load(); view != nil {
		return view
	}
	return db.view(db.Txn(false))
}

func (db *database) view(txn *memdb.Txn) *View {
	v := &View{txn: txn, replaced: db.replaced, watchlist: db.watchlist}
	v.meta = first[meta](v, metaTable, metaID)
	return v
}

// Entry is a committed command.
type Entry struct {
	Index uint64
	Data  []byte
}

// Apply applies entries in one transaction, and returns the encoded result of
// each. After an error, which means that this build cannot understand one of
// them, the store must not be used again.
func (s *Store) Apply(entries []Entry) ([][]byte, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	db := s.current.Load()
	txn := db.Txn(true)
	defer txn.Abort()
	b := newBatch(db.view(txn), len(entries))
	rulesIndex := b.meta.rulesIndex

	results := make([][]byte, len(entries))
	for i, entry := range entries {
		var err error
		if results[i], err = s.applyOnce(b, entry); err != nil {
			return nil, fmt.Errorf("log entry %d: %w", entry.Index, err)
		}
	}
	b.meta.index = entries[len(entries)-1].Index
	b.draft.flush()
	b.meta.footprint.add(b.draft.growth, +1)
	must(txn.Insert(metaTable, b.meta))
	if b.meta.rulesIndex != rulesIndex {
		must(txn.Insert(metaTable, &rulesMark{}))
	}
	db.commit(txn)
	db.watchlist.announce(b.meta.index, b.draft.created, b.draft.variables)
	s.index.Store(b.meta.index)
	return results, nil
}

// applyOnce gives a repeated command the result of its first copy.
func (s *Store) applyOnce(b *batch, entry Entry) ([]byte, error) {
	var cmd storepb.Command
	if err := proto.Unmarshal(entry.Data, &cmd); err != nil {
		return nil, fmt.Errorf("not a command: %w", err)
	}
	if err := checkVersion("command", cmd.Version); err != nil {
		return nil, err
	}
	session := s.sessions.open(cmd.Request, entry.Index)
	if result, repeated := session.recall(cmd.Request.GetSequence()); repeated {
		return result, nil
	}
	result, err := b.apply(entry.Index, &cmd)
	if err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(result)
	session.remember(cmd.Request.GetSequence(), encoded)
	return encoded, err
}

func unknown(format string, args ...any) error {
	return fmt.Errorf("unknown %s: the data is damaged, or was written by a newer coffer and needs that release", fmt.Sprintf(format, args...))
}

// must guards calls to memdb, which fail only if this package names a table or
// an index wrongly.
func must(err error) {
	if err != nil {
		panic(fmt.Sprintf("state: %v", err))
	}
}
