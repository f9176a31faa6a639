package disk

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	cacheLimit        = 64 << 20 // with entries that wait to be applied
	appliedCacheLimit = 2 << 20  // for followers that lag a little
	retryInterval     = 250 * time.Millisecond
)

type logBackend interface {
	raft.StableStore
	io.Closer
	bounds() (first, last uint64, err error)
	get(index uint64, entry *raft.Log) error
	append(entries []*raft.Log) error
	cutFrom(index uint64) error
	dropThrough(index uint64) error
	startFile() error
}

// Log is Raft's log and stable store. Raft must be told to keep every trailing
// entry: the log is compacted by [Log.DropThrough] alone.
type Log struct {
	// Storing, if set before the log is used, is shown new entries before they are synced.
	Storing func(entries []*raft.Log)

	backend   logBackend
	snapshots *Snapshots
	logger    hclog.Logger
	cache     cache

	first, last atomic.Uint64 // 0 when empty
	written     atomic.Int64
	trouble     atomic.Pointer[trouble]
	held        atomic.Bool
	abandoned   chan struct{}
	damage      chan error

	writing sync.Mutex
	cut     bool // the last change removed a suffix
}

func newLog(backend logBackend, snapshots *Snapshots, logger hclog.Logger) *Log {
	return &Log{backend: backend, snapshots: snapshots, logger: logger, abandoned: make(chan struct{}), damage: make(chan error, 1)}
}

// load checks every entry after the snapshot, and caches them for the replay.
func (l *Log) load() error {
	first, last, err := l.backend.bounds()
	if err != nil {
		return err
	}
	l.setBounds(first, last)
	snapshot := l.snapshots.Newest()
	if first > snapshot.Index+1 {
		return damaged("the log starts at entry %d, but the snapshot of the entries before it is missing", first)
	}
	for index := snapshot.Index + 1; index <= last; index++ {
		var entry raft.Log
		if err := l.backend.get(index, &entry); err != nil {
			return err
		}
		l.remember(&entry)
	}
	return l.yieldToSnapshot(snapshot)
}

func (l *Log) setBounds(first, last uint64) {
	if first > last {
		first, last = 0, 0
	}
	l.first.Store(first)
	l.last.Store(last)
}

func (l *Log) remember(entries ...*raft.Log) {
	size := 0
	for _, entry := range entries {
		size += weight(entry)
	}
	l.written.Add(int64(size))
	l.cache.add(entries...)
	l.cache.shrink(cacheLimit, math.MaxUint64)
}

// yieldToSnapshot drops the entries that a snapshot covers, unless they lead up
// to it. After a snapshot from the leader they may never have been committed.
func (l *Log) yieldToSnapshot(snapshot raft.SnapshotMeta) error {
	var entry raft.Log
	if l.GetLog(snapshot.Index, &entry) == nil && entry.Term == snapshot.Term {
		return nil
	}
	return l.DropThrough(snapshot.Index)
}

// Written is the size of the entries replayed or added since Open.
func (l *Log) Written() int64 { return l.written.Load() }

// Applied lets the cache forget entries up to index.
func (l *Log) Applied(index uint64) { l.cache.shrink(appliedCacheLimit, index) }

// trouble is the last write that failed.
type trouble struct {
	err  error
	at   time.Time
	over atomic.Bool // one has succeeded since
}

// Trouble is why the last write failed, or any within the given time: a disk
// that is nearly full takes small writes between the large ones that it refuses.
func (l *Log) Trouble(within time.Duration) error {
	if t := l.trouble.Load(); t != nil && (!t.over.Load() || time.Since(t.at) < within) {
		return t.err
	}
	return nil
}

// Abandon ends every wait for room on the disk, so that Raft can stop. Such a
// write then pretends success: call it only once the node is cut off from its
// peers and its state machine applies nothing more.
func (l *Log) Abandon() { close(l.abandoned) }

// note records the outcome of a write.
func (l *Log) note(err error) error {
	if err == nil {
		if t := l.trouble.Load(); t != nil {
			t.over.Store(true)
		}
		return nil
	}
	l.logger.Error("cannot write to the data directory; is the disk full?", "error", err)
	err = fmt.Errorf("cannot write to the data directory (is the disk full?): %w", err)
	l.trouble.Store(&trouble{err: err, at: time.Now()})
	return err
}

// retryWrite repeats a write until it succeeds, for Raft would not survive its failure.
func (l *Log) retryWrite(write func() error) error {
	for err := write(); err != nil; err = write() {
		_ = l.note(err)
		select {
		case <-l.abandoned:
			return nil
		case <-time.After(retryInterval):
		}
	}
	return l.note(nil)
}

// FirstIndex implements [raft.LogStore].
func (l *Log) FirstIndex() (uint64, error) { return l.first.Load(), nil }

// LastIndex implements [raft.LogStore].
func (l *Log) LastIndex() (uint64, error) { return l.last.Load(), nil }

// GetLog implements [raft.LogStore].
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	if index == 0 || index < l.first.Load() || index > l.last.Load() {
		return raft.ErrLogNotFound
	}
	if l.cache.get(index, entry) {
		return nil
	}
	err := l.backend.get(index, entry)
	if err != nil && index <= l.snapshots.Newest().Index {
		return raft.ErrLogNotFound // a follower gets the snapshot instead
	}
	if err != nil {
		select {
		case l.damage <- err:
		default:
		}
	}
	return err
}

// Damage delivers the error of an entry that cannot be read, and that no snapshot covers.
func (l *Log) Damage() <-chan error { return l.damage }

// StoreLog implements [raft.LogStore].
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements [raft.LogStore].
func (l *Log) StoreLogs(entries []*raft.Log) error {
	if last := l.last.Load(); last > 0 && last < l.snapshots.Newest().Index {
		if err := l.DropThrough(last); err != nil { // it failed when the snapshot came
			return err
		}
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.held.Load() && !l.cut && slices.ContainsFunc(entries, isCommand) {
		return l.note(errHeld)
	}
	if l.Storing != nil {
		l.Storing(entries)
	}
	err := l.backend.append(entries)
	if err != nil && l.cut {
		// Raft learns of the cut only from the append that follows it.
		err = l.retryWrite(func() error { return l.backend.append(entries) })
	}
	if err := l.note(err); err != nil {
		return err
	}
	l.cut = false
	l.remember(entries...)
	l.first.CompareAndSwap(0, entries[0].Index)
	l.last.Store(entries[len(entries)-1].Index)
	return nil
}

// DeleteRange implements [raft.LogStore], for a suffix that conflicts with the leader's log.
func (l *Log) DeleteRange(from, to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if to < l.last.Load() {
		return errors.New("only the end of the log can be deleted")
	}
	l.cut = true
	l.cache.shrink(0, math.MaxUint64)
	l.setBounds(l.first.Load(), from-1)
	return l.retryWrite(func() error { return l.backend.cutFrom(from) })
}

// DropThrough removes the entries up to index, which a snapshot must cover.
func (l *Log) DropThrough(index uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if first := l.first.Load(); first == 0 || index < first {
		return nil
	}
	if err := l.backend.dropThrough(index); err != nil {
		return err
	}
	l.setBounds(index+1, l.last.Load())
	l.cache.shrink(0, index)
	return nil
}

// StartFile sends later entries to a new file. A dropped entry leaves the disk
// only with the last entry of its file.
func (l *Log) StartFile() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.backend.startFile()
}

// Clear removes every entry, covered by the snapshot or not.
func (l *Log) Clear() error {
	covered := l.snapshots.Newest().Index
	if last := l.last.Load(); last > covered {
		if err := l.backend.cutFrom(covered + 1); err != nil {
			return err
		}
	}
	return l.DropThrough(l.last.Load())
}

// Get implements [raft.StableStore].
func (l *Log) Get(key []byte) ([]byte, error) { return l.backend.Get(key) }

// GetUint64 implements [raft.StableStore].
func (l *Log) GetUint64(key []byte) (uint64, error) { return l.backend.GetUint64(key) }

// Set implements [raft.StableStore]. It waits for room on the disk.
func (l *Log) Set(key, value []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.retryWrite(func() error { return l.backend.Set(key, value) })
}

// SetUint64 implements [raft.StableStore]. It waits for room on the disk.
func (l *Log) SetUint64(key []byte, value uint64) error {
	if stored, err := l.backend.GetUint64(key); err == nil && stored == value {
		return nil // so that a node can start on a full disk
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.retryWrite(func() error { return l.backend.SetUint64(key, value) })
}

type memoryLog struct{ *raft.InmemStore }

func (memoryLog) Close() error                              { return nil }
func (memoryLog) startFile() error                          { return nil }
func (memoryLog) bounds() (first, last uint64, err error)   { return 0, 0, nil }
func (m memoryLog) get(index uint64, entry *raft.Log) error { return m.GetLog(index, entry) }
func (m memoryLog) append(entries []*raft.Log) error        { return m.StoreLogs(entries) }

func (m memoryLog) cutFrom(index uint64) error {
	last, _ := m.LastIndex()
	return m.DeleteRange(index, last)
}

func (m memoryLog) dropThrough(index uint64) error {
	first, _ := m.FirstIndex()
	return m.DeleteRange(first, index)
}
