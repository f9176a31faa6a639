// Package audit appends a server's events to its audit file, in the format of
// package auditfile.
package audit

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/internal/auditfile"
	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/server/internal/filelock"
	"github.com/coffer/coffer/structs"
)

const (
	// syncInterval bounds what a power cut can take from the file.
	syncInterval = time.Second
	// writeTimeout bounds the wait for the reader of a pipe.
	writeTimeout = 5 * time.Second
)

// Event is one thing that a caller did or tried.
type Event = auditfile.Event

// errUnrecorded goes to clients, so the cause is only logged.
var errUnrecorded = structs.Errorf(structs.ErrUnavailable, "the server cannot write its audit file")

// Log is an open audit file. It is safe for concurrent use. A nil *Log records
// nothing.
type Log struct {
	path, node string
	key        func() sealkey.Key
	logger     hclog.Logger
	refusals   refusals
	stop       func()
	failing    atomic.Bool // the last write failed
	queue      queue

	mu       sync.Mutex
	file     *os.File    // nil once closed
	info     os.FileInfo // of file, when it was opened
	chain    auditfile.Chain
	unsynced bool
}

// Open appends to the file at path, going on from its last record. The function
// key returns the seal key in force.
func Open(path, node string, key func() sealkey.Key, logger hclog.Logger) (*Log, error) {
	l := &Log{path: path, node: node, key: key, logger: logger}
	if err := l.open(); err != nil {
		if l.file != nil {
			err = errors.Join(err, l.file.Close())
		}
		return nil, fmt.Errorf("audit file %s: %w", path, err)
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	l.stop = sync.OnceFunc(func() { close(stopping); <-stopped })
	go func() {
		defer close(stopped)
		l.maintain(stopping)
	}()
	return l, nil
}

// Record hands events to the operating system. If it fails, with
// [structs.ErrUnavailable], the request must fail too.
func (l *Log) Record(events ...Event) error {
	if l == nil {
		return nil
	}
	joined, first := l.queue.join(auditfile.Encode(events...))
	if first {
		runtime.Gosched() // let whoever is about to record share this write
		l.flush()
	}
	joined.written.Wait()
	return joined.err
}

// flush writes the batch that is queued.
func (l *Log) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.queue.take()
	defer b.written.Done()
	// The deadline includes the wait for the lock, so a stalled pipe builds no backlog.
	if l.file != nil && l.write(b.began.Add(writeTimeout), b.events) == nil {
		b.err = nil
	}
}

// Health fails, with [structs.ErrUnavailable], from a failed write until one succeeds.
func (l *Log) Health() error {
	if l != nil && l.failing.Load() {
		return errUnrecorded
	}
	return nil
}

// write frees events.
func (l *Log) write(deadline time.Time, events *auditfile.Batch) error {
	defer events.Free()
	if !l.info.Mode().IsRegular() {
		_ = l.file.SetWriteDeadline(deadline) // a device may have no deadlines
	}
	err := l.chain.Append(l.file, l.key(), l.node, time.Now(), events)
	if wasFailing := l.failing.Swap(err != nil); err != nil && !wasFailing {
		l.logger.Error("cannot write the audit file: requests fail until it can be written", "error", err)
	} else if err == nil && wasFailing {
		l.logger.Info("the audit file can be written again")
	}
	l.unsynced = l.info.Mode().IsRegular()
	return err
}

// Reopen continues the chain in whatever file is now at the path, after the old
// one was renamed. If that cannot be opened, the old one stays in use.
func (l *Log) Reopen() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return os.ErrClosed
	}
	if err := l.open(); err != nil {
		return fmt.Errorf("audit file %s: %w", l.path, err)
	}
	return nil
}

// open turns to the file at the path. It writes a record at once, from which a
// restart can take up the chain.
func (l *Log) open() error {
	file, err := os.OpenFile(l.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := l.adopt(file); err != nil || l.file != file {
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return l.write(time.Now().Add(writeTimeout), auditfile.Encode(Event{Operation: "audit.open"}))
}

// adopt makes file the one to write, unless it is the current one over again.
func (l *Log) adopt(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	same := l.file != nil && os.SameFile(info, l.info)
	if info.Mode().IsRegular() {
		// A file system without locks is no reason to go without an audit log.
		if !same && errors.Is(filelock.Try(file), filelock.ErrLocked) {
			return errors.New("another server is writing it: give each server a file of its own")
		}
		if err := l.chain.Attach(file, info.Size()); err != nil {
			return err
		}
	}
	if same {
		return nil
	}
	if l.file != nil {
		if err := l.closeFile(); err != nil {
			l.logger.Error("the previous audit file may be incomplete", "error", err)
		}
	}
	l.file, l.info = file, info
	return nil
}

// Close writes what is pending and closes the file. Later records fail.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	l.stop()
	l.summarize()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil
	}
	return errors.Join(l.write(time.Now().Add(writeTimeout), auditfile.Encode(Event{Operation: "audit.close"})), l.closeFile())
}

func (l *Log) closeFile() (err error) {
	if l.info.Mode().IsRegular() {
		err = l.file.Sync()
	}
	err = errors.Join(err, l.file.Close())
	l.file = nil
	return err
}

func (l *Log) maintain(stopping <-chan struct{}) {
	syncs, summaries := time.Tick(syncInterval), time.Tick(summaryInterval)
	for {
		select {
		case <-stopping:
			return
		case <-summaries:
			l.summarize()
		case <-syncs:
			l.sync()
			// An unhealthy server gets no requests, so none would find that there is room again.
			if l.failing.Load() {
				_ = l.Record(Event{Operation: "audit.resume"})
			}
		}
	}
}

// sync runs outside the lock, so that no request waits for the disk.
func (l *Log) sync() {
	l.mu.Lock()
	file, needed := l.file, l.unsynced
	l.unsynced = false
	l.mu.Unlock()
	if !needed {
		return
	}
	if err := file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		l.logger.Error("cannot sync the audit file", "error", err)
	}
}
