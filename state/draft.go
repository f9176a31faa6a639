package state

import (
	"cmp"

	"github.com/hashicorp/go-memdb"
)

// draft holds the rows that a batch has looked up or changed, and hands memdb
// the changes together. In memdb every read after a write makes the next write
// copy its whole path again, and a change that is taken back would still wake
// its watchers.
type draft struct {
	*rowWriter
	entries map[draftKey]*draftEntry
	changed []*draftEntry // since the last flush

	// Of all that was flushed:
	growth    Footprint
	created   []draftKey
	variables []rowID // that are live, or were
}

type draftKey struct {
	table string
	id    rowID
}

// draftEntry is a row as memdb has it and as it is now. Either may be nil.
type draftEntry struct {
	table           string
	stored, current row
}

func newDraft(txn *memdb.Txn, commands int) *draft {
	const usualRows = 3 // that a command looks up and no other does
	return &draft{rowWriter: newRowWriter(txn), entries: make(map[draftKey]*draftEntry, usualRows*commands)}
}

func (d *draft) entry(table string, id rowID) *draftEntry {
	e := d.entries[draftKey{table, id}]
	if e == nil {
		stored := d.stored(table, id)
		e = &draftEntry{table, stored, stored}
		d.entries[draftKey{table, id}] = e
	}
	return e
}

func (d *draft) stored(table string, id rowID) row {
	if table == variablesTable {
		if v := shelfOf(d.txn, id.group).find(id.name); v != nil {
			return v
		}
		return nil
	}
	found, err := d.txn.First(table, primary, id)
	must(err)
	stored, _ := found.(row)
	return stored
}

func (d *draft) set(e *draftEntry, to row) {
	e.current = to
	d.changed = append(d.changed, e)
}

// flush brings memdb up to date, as it must be before a scan. d may be nil.
func (d *draft) flush() {
	if d == nil {
		return
	}
	for _, e := range d.changed {
		if e.current == e.stored {
			continue
		}
		d.replace(e.table, e.stored, e.current)
		id := cmp.Or(e.current, e.stored).id()
		if e.stored == nil {
			d.created = append(d.created, draftKey{e.table, id})
		}
		if e.table == variablesTable {
			d.variables = append(d.variables, id)
		}
		d.growth.add(footprintOf(e.table, e.stored), -1)
		d.growth.add(footprintOf(e.table, e.current), +1)
		e.stored = e.current
	}
	d.rowWriter.flush()
	d.changed = d.changed[:0]
}
