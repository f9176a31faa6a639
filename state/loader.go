package state

import "github.com/hashicorp/go-memdb"

const loadBatch = 1024

// loader inserts rows on a goroutine of its own. That takes about as long as
// decoding them does, so the two overlap.
type loader struct {
	pending   []tableRow
	batches   chan []tableRow
	done      chan struct{}
	footprint Footprint // of the rows given so far
}

type tableRow struct {
	table string
	row   row
}

func startLoader(txn *memdb.Txn) *loader {
	l := &loader{batches: make(chan []tableRow, 4), done: make(chan struct{})}
	go func() {
		defer close(l.done)
		rows := newRowWriter(txn)
		for batch := range l.batches {
			for _, r := range batch {
				rows.replace(r.table, nil, r.row)
			}
		}
		rows.flush()
	}()
	return l
}

// insert queues r, which must not change afterwards.
func (l *loader) insert(table string, r row) {
	l.footprint.add(footprintOf(table, r), +1)
	if l.pending = append(l.pending, tableRow{table, r}); len(l.pending) == loadBatch {
		l.batches <- l.pending
		l.pending = make([]tableRow, 0, loadBatch)
	}
}

// finish returns when every row is in the transaction.
func (l *loader) finish() {
	l.batches <- l.pending
	close(l.batches)
	<-l.done
}
