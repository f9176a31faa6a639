package state

import (
	"iter"
	"strings"

	"github.com/hashicorp/go-memdb"
)

const (
	variablesTable   = "variables" // the live ones, on a shelf for each namespace
	deletedTable     = "deleted"   // soft-deleted variables
	lockedTable      = "locked"    // the live ones that have a lock
	recordsTable     = "records"
	referralsTable   = "referrals"
	talliesTable     = "tallies"
	keyCountsTable   = "keyCounts"
	attachmentsTable = "attachments"
	metaTable        = "meta"

	// A second index costs half as much memory again for each row in it, so the
	// only one holds just the rows that expire.
	primary  = "id"
	byExpiry = "expiry"
)

// A rowID is a group and a name. Rows sort by the pair.
type rowID struct{ group, name string }

// encode ends each of the two with NUL.
func (id rowID) encode() []byte {
	encoded := make([]byte, 0, len(id.group)+len(id.name)+2)
	return append(append(append(append(encoded, id.group...), 0), id.name...), 0)
}

// An idPrefix is the start of encoded IDs. An empty one matches every row.
type idPrefix []byte

// makePrefix matches the rows of a group whose name has the prefix.
func makePrefix(group, prefix string) idPrefix {
	encoded := rowID{group, prefix}.encode()
	return encoded[:len(encoded)-1]
}

// row is an entry of a table. Once inserted it is shared, and never changed.
type row interface{ id() rowID }

// idIndexer spares memdb its reflection.
type idIndexer struct{}

func (idIndexer) FromObject(obj any) (bool, []byte, error)   { return true, obj.(row).id().encode(), nil }
func (idIndexer) FromArgs(args ...any) ([]byte, error)       { return args[0].(rowID).encode(), nil }
func (idIndexer) PrefixFromArgs(args ...any) ([]byte, error) { return args[0].(idPrefix), nil }

func schema() *memdb.DBSchema {
	tables := map[string]*memdb.TableSchema{}
	for _, name := range []string{variablesTable, deletedTable, lockedTable, recordsTable, attachmentsTable, referralsTable, talliesTable, keyCountsTable, metaTable} {
		tables[name] = &memdb.TableSchema{Name: name, Indexes: map[string]*memdb.IndexSchema{
			primary: {Name: primary, Unique: true, Indexer: idIndexer{}},
		}}
	}
	for _, name := range []string{deletedTable, recordsTable} {
		tables[name].Indexes[byExpiry] = &memdb.IndexSchema{Name: byExpiry, AllowMissing: true, Indexer: expiryIndexer{}}
	}
	return &memdb.DBSchema{Tables: tables}
}

// meta is the row of metaTable that every command changes.
type meta struct {
	version         uint32 // of the format
	index           uint64 // of the last command
	baseIndex       uint64 // no query reports less: 1, or the index of the last restore
	rulesIndex      uint64
	variablesIndex  uint64
	referencesIndex uint64
	activeKey       string
	keyUses         uint64
	footprint       Footprint
}

var metaID = rowID{"", ""}

func (*meta) id() rowID { return metaID }

// tally is the running account of a namespace's variables, or of a kind of record.
type tally struct {
	name        string
	changeIndex uint64
	deleteIndex uint64
	bytes       int64
}

func (t *tally) id() rowID { return rowID{"", t.name} }

// kindTally cannot be the name of a namespace.
func kindTally(kind string) string { return "kind:" + kind }

// first returns the row with the given ID, or nil.
func first[R any](v *View, table string, id rowID) *R {
	if v.draft != nil {
		result, _ := any(v.draft.entry(table, id).current).(*R)
		return result
	}
	changed, found, err := v.txn.FirstWatch(table, primary, id)
	must(err)
	if found == nil && v.watches != nil {
		changed = v.watchlist.watch(v.watchlist.absence(draftKey{table, id}), v.Index())
	}
	v.watch(changed)
	result, _ := found.(*R)
	return result
}

// scan yields, in order, the rows whose ID starts with prefix.
func scan[R any](v *View, table string, prefix idPrefix) iter.Seq[*R] {
	return func(yield func(*R) bool) {
		v.draft.flush()
		rows, err := v.txn.Get(table, primary+"_prefix", prefix)
		must(err)
		v.watch(rows.WatchCh())
		drain(rows, yield)
	}
}

// seek yields the rows from start to one end of the table. It watches nothing.
func seek[R any](v *View, table string, start rowID, reverse bool) iter.Seq[*R] {
	return func(yield func(*R) bool) {
		v.draft.flush()
		bound := v.txn.LowerBound
		if reverse {
			bound = v.txn.ReverseLowerBound
		}
		rows, err := bound(table, primary, start)
		must(err)
		drain(rows, yield)
	}
}

// between yields the rows of a group whose name has the prefix, beginning at the
// name from. names returns a row's group and name.
func between[R any](v *View, table, group, prefix, from string, reverse bool, names func(*R) (string, string)) iter.Seq[*R] {
	if v.watches != nil {
		for range scan[R](v, table, makePrefix(group, prefix)) {
			break // only to watch the prefix, which seeking cannot
		}
	}
	return func(yield func(*R) bool) {
		for r := range seek[R](v, table, rowID{group, startOf(prefix, from, reverse)}, reverse) {
			if in, name := names(r); in != group || !strings.HasPrefix(name, prefix) || !yield(r) {
				return
			}
		}
	}
}

// startOf returns the name at which a walk over a prefix begins. from may be empty.
func startOf(prefix, from string, reverse bool) string {
	if !reverse {
		return max(prefix, from)
	}
	if end := prefix + "\xff"; from == "" || from > end {
		return end
	}
	return from
}

func drain[R any](rows memdb.ResultIterator, yield func(*R) bool) {
	for next := rows.Next(); next != nil; next = rows.Next() {
		if !yield(next.(*R)) {
			return
		}
	}
}
