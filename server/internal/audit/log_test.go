//go:build unix

package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/internal/auditfile"
	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/structs"
)

type fixture struct {
	*testing.T
	path string
	keys []sealkey.Key // the last is in force
}

func newFixture(t *testing.T) *fixture {
	return &fixture{t, filepath.Join(t.TempDir(), "audit.log"), []sealkey.Key{sealkey.Generate()}}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) tryOpen() (*Log, error) {
	return Open(f.path, "n1", func() sealkey.Key { return f.keys[len(f.keys)-1] }, hclog.NewNullLogger())
}

func (f *fixture) open() *Log {
	f.Helper()
	l, err := f.tryOpen()
	f.must(err)
	f.Cleanup(func() { f.must(l.Close()) })
	return l
}

// records verifies the files as one chain, and returns the events of callers.
func (f *fixture) records(paths ...string) (events []Event) {
	f.Helper()
	verifier := auditfile.NewVerifier(sealkey.NewSet(f.keys...))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		f.must(err)
		f.must(verifier.Verify(bytes.NewReader(data)))
		for line := range bytes.Lines(data) {
			var e Event
			if json.Unmarshal(line, &e) == nil && !strings.HasPrefix(e.Operation, "audit.") {
				events = append(events, e)
			}
		}
	}
	return events
}

var read = Event{Transport: "http", Accessor: "a", Operation: "var.read", Namespace: "default", Path: "db", Outcome: "allowed", Index: 7}

func TestOneChainSpansFilesRestartsAndKeys(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 50 {
				if err := l.Record(read, read); err != nil {
					t.Error(err)
				}
			}
		})
	}
	f.must(l.Reopen())
	f.must(os.Rename(f.path, f.path+".1"))
	f.must(l.Reopen())
	writers.Wait()
	f.keys = append(f.keys, sealkey.Generate())
	f.must(l.Record(read))
	f.must(l.Close())
	f.must(f.open().Record(read))

	if events := f.records(f.path+".1", f.path); len(events) != 802 || events[0] != read {
		t.Errorf("got %d events, the first %+v", len(events), events[0])
	}
	data, err := os.ReadFile(f.path)
	f.must(err)
	err = auditfile.NewVerifier(sealkey.NewSet(f.keys[0])).Verify(bytes.NewReader(data))
	if err == nil || !strings.Contains(err.Error(), f.keys[1].ID()) {
		t.Errorf("without the new key: %v", err)
	}
	if info, err := os.Stat(f.path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
}

func TestAFailedWriteFailsOnlyItsRequest(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	readOnly, err := os.Open(f.path)
	f.must(err)
	swap := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.file, readOnly = readOnly, l.file
	}
	swap()
	if err := l.Record(read); !errors.Is(err, structs.ErrUnavailable) {
		t.Errorf("Record = %v, want unavailable", err)
	}
	l.RecordUnauthenticated(Event{})
	l.summarize()
	swap()
	f.must(readOnly.Close())
	f.must(l.Record(read))
	f.must(l.Close())
	if events := f.records(f.path); len(events) != 2 || events[0] != read || events[1].Count != 1 {
		t.Errorf("got %+v, want the second read and a count of one refusal", events)
	}
	if l.Record(read) == nil {
		t.Error("a closed log took a record")
	}
}

func TestAFailedReopenKeepsTheOldFile(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	f.must(os.Rename(f.path, f.path+".1"))
	f.must(os.Mkdir(f.path, 0o700))
	if l.Reopen() == nil {
		t.Error("reopened a directory")
	}
	f.must(l.Record(read))
	if events := f.records(f.path + ".1"); len(events) != 1 {
		t.Errorf("the old file has %+v", events)
	}
}

func TestOpenRefusesAFileThatIsNotItsOwn(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	if _, err := f.tryOpen(); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("a file in use: %v", err)
	}
	f.must(l.Close())
	f.must(os.WriteFile(f.path, []byte("data_dir = \"x\"\n"), 0o600))
	if _, err := f.tryOpen(); err == nil || !strings.Contains(err.Error(), "other than audit records") {
		t.Errorf("a file of another kind: %v", err)
	}
}

func TestUnauthenticatedRefusalsAreCountedInFewLines(t *testing.T) {
	const total = 20_000
	f := newFixture(t)
	l := f.open()
	for i := range total {
		l.RecordUnauthenticated(Event{Transport: "http", Remote: fmt.Sprintf("192.0.2.%d:%d", i%200, i), Path: "not a path"})
	}
	if events := f.records(f.path); len(events) != maxSources || events[0].Remote != "192.0.2.0:0" || events[0].Path != "" {
		t.Errorf("recorded at once: %+v", events)
	}
	f.must(l.Close())
	events, sum := f.records(f.path), uint64(0)
	for _, e := range events {
		sum += max(e.Count, 1)
	}
	if sum != total || len(events) != 2*maxSources+1 {
		t.Errorf("%d lines count %d refusals", len(events), sum)
	}
}

func TestANilLogRecordsNothing(t *testing.T) {
	var l *Log
	l.RecordUnauthenticated(read)
	if err := errors.Join(l.Record(read), l.Reopen(), l.Close()); err != nil {
		t.Error(err)
	}
}

func TestAFailedWriteFailsAllWhoSharedIt(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	other, _ := l.queue.join(auditfile.Encode(read)) // so that the next records wait for this test's flush
	results := make(chan error)
	for range 3 {
		go func() { results <- l.Record(read) }()
	}
	for queued := 0; queued < 4; runtime.Gosched() {
		l.queue.mu.Lock()
		queued = other.events.Len()
		l.queue.mu.Unlock()
	}
	f.must(l.Close())
	l.flush()
	for range 3 {
		if err := <-results; !errors.Is(err, structs.ErrUnavailable) {
			t.Errorf("Record = %v, want unavailable", err)
		}
	}
}

func TestAPanicInTheWriteFailsAllWhoSharedIt(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	shared, _ := l.queue.join(auditfile.Encode(read))
	keys := f.keys
	defer func() {
		f.keys = keys
		if reason := recover(); reason == nil || !errors.Is(shared.err, structs.ErrUnavailable) {
			t.Errorf("after the panic %v, the batch has the error %v", reason, shared.err)
		}
	}()
	f.keys = nil // so that asking for the key panics
	l.flush()
}

func TestACallersTextStaysOnItsLine(t *testing.T) {
	f := newFixture(t)
	f.must(f.open().Record(Event{Path: "a\n<b>\u2028\x1b\xff"}))
	if events := f.records(f.path); len(events) != 1 || events[0].Path != "a\n<b>\u2028\x1b\ufffd" {
		t.Errorf("got %+v", events)
	}
	data, err := os.ReadFile(f.path)
	f.must(err)
	if bytes.ContainsAny(data, "<\u2028\x1b") || !utf8.Valid(data) {
		t.Errorf("the file holds raw text: %q", data)
	}
}
