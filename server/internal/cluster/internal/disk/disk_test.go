package disk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"
)

const smallSegment = 4 << 10

func testConfig(dir string) Config {
	return Config{Dir: dir, Logger: hclog.NewNullLogger(), SegmentSize: smallSegment}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, cfg Config) *Store {
	t.Helper()
	s, err := Open(cfg)
	must(t, err)
	return s
}

func entry(index uint64) *raft.Log {
	return &raft.Log{Index: index, Term: 1, Data: fmt.Appendf(nil, "<entry %d>%0200d", index, 0)}
}

func appendThrough(t *testing.T, s *Store, last uint64) {
	t.Helper()
	for index := max(s.Log.last.Load(), s.Snapshots.Newest().Index) + 1; index <= last; index++ {
		must(t, s.Log.StoreLog(entry(index)))
	}
}

func saveSnapshot(t *testing.T, s *Store, index, term uint64) {
	t.Helper()
	sink, err := s.Snapshots.Create(1, index, term, raft.Configuration{}, 1, nil)
	must(t, err)
	_, err = fmt.Fprintf(sink, "<snapshot %d>", index)
	must(t, errors.Join(err, sink.Close()))
}

func expectEntries(t *testing.T, s *Store, first, last uint64) {
	t.Helper()
	for index := first; index <= last; index++ {
		var got raft.Log
		if err := s.Log.GetLog(index, &got); err != nil || !bytes.Equal(got.Data, entry(index).Data) || len(got.Extensions) > 0 {
			t.Fatalf("entry %d = %.20q, %v", index, got.Data, err)
		}
	}
}

// filled returns a closed store with a snapshot at 10 and entries from 11 to 50.
func filled(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	s := open(t, testConfig(dir))
	appendThrough(t, s, 50)
	saveSnapshot(t, s, 10, 1)
	must(t, errors.Join(s.Log.DropThrough(10), s.Close()))
	return dir
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	target := t.TempDir()
	must(t, os.CopyFS(target, os.DirFS(dir)))
	return target
}

// find returns the file under dir that holds text, its content, and where the text is.
func find(t *testing.T, dir, text string) (path string, content []byte, offset int) {
	t.Helper()
	segments, _ := filepath.Glob(filepath.Join(dir, "log", "*.wal"))
	for _, path := range append(segments, filepath.Join(dir, snapshotFile)) {
		content, err := os.ReadFile(path)
		must(t, err)
		if offset := bytes.Index(content, []byte(text)); offset >= 0 {
			return path, content, offset
		}
	}
	t.Fatalf("no file holds %s", text)
	return "", nil, 0
}

func TestDamageIsDetected(t *testing.T) {
	t.Parallel()
	original := filled(t)
	damages := map[string]func(path string, content []byte, offset int) error{
		"altered": func(path string, content []byte, offset int) error {
			content[offset+1] ^= 1
			return os.WriteFile(path, content, 0o600)
		},
		"altered before": func(path string, content []byte, offset int) error {
			copy(content[offset-13:offset], bytes.Repeat([]byte{0xff}, 13))
			return os.WriteFile(path, content, 0o600)
		},
		"truncated": func(path string, _ []byte, offset int) error { return os.Truncate(path, int64(offset+3)) },
		"emptied":   func(path string, _ []byte, _ int) error { return os.Truncate(path, 0) },
		"removed":   func(path string, _ []byte, _ int) error { return os.Remove(path) },
	}
	for _, victim := range []string{"<snapshot 10>", "<entry 12>", "<entry 49>", "<entry 50>"} {
		for how, damage := range damages {
			dir := copyOf(t, original)
			must(t, damage(find(t, dir, victim)))
			for range 2 { // the first attempt must not tidy the evidence away
				if _, err := Open(testConfig(dir)); !errors.Is(err, ErrDamaged) {
					t.Fatalf("%s %s: Open returned %v", victim, how, err)
				}
			}
		}
	}
	for _, name := range []string{identityFile, markFile, "log", "log/wal-meta.db"} {
		dir := copyOf(t, original)
		must(t, os.RemoveAll(filepath.Join(dir, name)))
		if _, err := Open(testConfig(dir)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s removed: Open returned %v", name, err)
		}
	}
	s := open(t, testConfig(copyOf(t, original)))
	expectEntries(t, s, 11, 50)
	must(t, s.Close())
}

func TestOpenLoadsTheSnapshotOrFailsWithTheReason(t *testing.T) {
	t.Parallel()
	cfg, refusal := testConfig(filled(t)), errors.New("not understood")
	cfg.Load = func(io.Reader) error { return refusal }
	if _, err := Open(cfg); !errors.Is(err, refusal) {
		t.Fatalf("Open returned %v", err)
	}

	var loaded []byte
	cfg.Load = func(snapshot io.Reader) (err error) {
		loaded, err = io.ReadAll(snapshot)
		return err
	}
	s := open(t, cfg) // it would wait for ever had the first kept its files
	expectEntries(t, s, 11, 50)
	if must(t, s.Close()); string(loaded) != "<snapshot 10>" {
		t.Errorf("loaded %q", loaded)
	}
}

func TestLostSnapshotIsDetectedWithAnEmptyLog(t *testing.T) {
	t.Parallel()
	dir := filled(t)
	s := open(t, testConfig(dir))
	saveSnapshot(t, s, 50, 1)
	must(t, errors.Join(s.Log.DropThrough(50), s.Close(), os.Remove(filepath.Join(dir, snapshotFile))))
	if _, err := Open(testConfig(dir)); !errors.Is(err, ErrDamaged) {
		t.Errorf("Open returned %v", err)
	}
}

func TestSnapshotDamagedWhileRunningIsNotHandedOut(t *testing.T) {
	t.Parallel()
	dir := filled(t)
	s := open(t, testConfig(dir))
	path, content, offset := find(t, dir, "<snapshot 10>")
	content[offset] ^= 1
	must(t, os.WriteFile(path, content, 0o600))
	if _, _, err := s.Snapshots.Open(""); !errors.Is(err, ErrDamaged) || !s.Snapshots.Suspect() {
		t.Errorf("Open returned %v", err)
	}
	saveSnapshot(t, s, 20, 1)
	meta, body, err := s.Snapshots.Open("")
	must(t, err)
	text, err := io.ReadAll(body)
	must(t, errors.Join(err, body.Close(), s.Close()))
	if string(text) != "<snapshot 20>" || meta.Size != int64(len(text)) || s.Snapshots.Suspect() {
		t.Errorf("the new snapshot is %q, of size %d", text, meta.Size)
	}
}

func TestLogFollowsCutsAndSnapshotsAcrossRestarts(t *testing.T) {
	t.Parallel()
	dir := filled(t)
	s := open(t, testConfig(dir))
	restart := func(first, last uint64) {
		t.Helper()
		must(t, s.Close())
		s = open(t, testConfig(dir))
		if s.Log.first.Load() != first || s.Log.last.Load() != last {
			t.Fatalf("the log has entries %d to %d, want %d to %d", s.Log.first.Load(), s.Log.last.Load(), first, last)
		}
		expectEntries(t, s, max(first, 1), last)
	}
	must(t, s.Log.DeleteRange(30, 50))
	restart(11, 29)
	appendThrough(t, s, 40)
	saveSnapshot(t, s, 35, 2) // of another term, so what it covers was never committed
	restart(36, 40)
	must(t, s.Log.DeleteRange(36, 40))
	restart(0, 0)
	appendThrough(t, s, 37)
	saveSnapshot(t, s, 100, 3)
	appendThrough(t, s, 102)
	restart(101, 102)
	must(t, s.Close())
}

func TestZerosAheadOfTheLogOverwriteNoEntry(t *testing.T) {
	t.Parallel()
	cfg := testConfig(t.TempDir())
	cfg.SegmentSize = 3 * len(zeros)
	batch, last := len(zeros)/len(entry(1).Data)/3, uint64(0)
	for range 5 {
		s := open(t, cfg)
		expectEntries(t, s, 1, last)
		for range 4 { // past the zeros, and in time past the segment
			entries := make([]*raft.Log, batch)
			for i := range entries {
				last++
				entries[i] = entry(last)
			}
			must(t, s.Log.StoreLogs(entries))
		}
		must(t, s.Close())
	}
}

// A write is torn at every length, and the process then carries on or dies.
func TestTornWritesLoseNothingAcknowledged(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	cfg := testConfig(t.TempDir())
	full := false
	cfg.Admit = func(size int) (int, error) {
		if full {
			return size - 1 - random.IntN(min(size, 120)), syscall.ENOSPC
		}
		return size, nil
	}
	s := open(t, cfg)
	for index := uint64(1); index <= 40; index++ {
		full = true
		if err := s.Log.StoreLogs([]*raft.Log{entry(index), entry(index + 1)}); !errors.Is(err, syscall.ENOSPC) || s.Log.Trouble(0) == nil {
			t.Fatalf("a write to a full disk returned %v", err)
		}
		if index%3 == 0 {
			must(t, s.Close())
			s = open(t, cfg)
		}
		full = false
		must(t, errors.Join(s.Log.StoreLog(entry(index)), s.Log.Trouble(0)))
	}
	must(t, s.Close())
	s = open(t, cfg)
	expectEntries(t, s, 1, 40)
	must(t, s.Close())
}

// interruptRotation leaves dir as a crash would between sealing a segment and
// recording that. It returns the last entry and the segment's path.
func interruptRotation(t *testing.T, dir string) (uint64, string) {
	t.Helper()
	must(t, open(t, testConfig(dir)).Close())
	logDir := filepath.Join(dir, "log")
	meta := &metadb.BoltMetaDB{}
	before, err := meta.Load(logDir)
	must(t, errors.Join(err, meta.Close()))
	mark, err := os.ReadFile(filepath.Join(dir, markFile))
	must(t, err)

	s := open(t, testConfig(dir))
	var batch []*raft.Log
	for index := uint64(1); index <= 30; index++ {
		batch = append(batch, entry(index))
	}
	must(t, errors.Join(s.Log.StoreLogs(batch), s.Close()))
	_, err = meta.Load(logDir)
	must(t, errors.Join(err, meta.CommitState(before), meta.Close(), os.WriteFile(filepath.Join(dir, markFile), mark, 0o600)))
	segments, _ := filepath.Glob(filepath.Join(logDir, "*.wal"))
	for _, next := range segments[1:] {
		must(t, os.Remove(next))
	}
	return 30, segments[0]
}

func TestInterruptedRotationIsMended(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	last, _ := interruptRotation(t, dir)

	bare, err := wal.Open(filepath.Join(copyOf(t, dir), "log"))
	must(t, err)
	if err := errors.Join(bare.StoreLog(entry(last+1)), bare.Close()); !errors.Is(err, wal.ErrSealed) {
		t.Fatalf("without the repair, an append returned %v; is the repair still needed?", err)
	}

	s := open(t, testConfig(dir))
	expectEntries(t, s, 1, last)
	appendThrough(t, s, last+1)
	must(t, s.Close())
}

func TestTornSealIsUndone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, path := interruptRotation(t, dir)
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, info.Size()-20)) // the commit frame and the end of the index
	s := open(t, testConfig(dir))
	appendThrough(t, s, 40)
	must(t, s.Close())
	s = open(t, testConfig(dir))
	expectEntries(t, s, 1, 40)
	must(t, s.Close())
}

const writerDirVariable = "COFFER_TEST_WRITER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerDirVariable); dir != "" {
		fmt.Println(writeUntilKilled(dir))
		os.Exit(1)
	}
	m.Run()
}

// writeUntilKilled prints the index of each entry once it is stored.
func writeUntilKilled(dir string) error {
	s, err := Open(testConfig(dir))
	for err == nil {
		next := s.Log.last.Load() + 1
		batch := []*raft.Log{entry(next), entry(next + 1), entry(next + 2), entry(next + 3), entry(next + 4), entry(next + 5)}
		if err = s.Log.StoreLogs(batch); err == nil {
			_, err = fmt.Println(next + 5)
		}
	}
	return err
}

func TestKilledWriterLosesNothingAndCarriesOn(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	var acknowledged uint64
	for range 40 {
		writer := exec.CommandContext(t.Context(), os.Args[0])
		writer.Env = append(os.Environ(), writerDirVariable+"="+dir)
		output, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		lines, count := bufio.NewScanner(output), 0
		for ; lines.Scan(); count++ {
			index, err := strconv.ParseUint(lines.Text(), 10, 64)
			if err != nil || index <= acknowledged {
				t.Fatalf("after entry %d the writer said: %s", acknowledged, lines.Text())
			}
			if acknowledged = index; count == 0 {
				time.AfterFunc(time.Duration(random.IntN(4000))*time.Microsecond, func() { _ = writer.Process.Kill() })
			}
		}
		if err := writer.Wait(); count == 0 {
			t.Fatalf("the writer stored nothing: %v", err)
		}
	}
	s := open(t, testConfig(dir))
	expectEntries(t, s, 1, acknowledged)
	must(t, s.Close())
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	s := open(t, testConfig(""))
	large := make([]byte, cacheLimit/4)
	for index := uint64(1); index <= 8; index++ {
		must(t, s.Log.StoreLog(&raft.Log{Index: index, Data: large}))
	}
	if size := s.Log.cache.size; size == 0 || size > cacheLimit {
		t.Errorf("the cache holds %d bytes", size)
	}
	s.Log.Applied(8)
	if size := s.Log.cache.size; size > appliedCacheLimit {
		t.Errorf("the cache holds %d bytes of applied entries", size)
	}
}

func FuzzParseSnapshot(f *testing.F) {
	f.Add([]byte("{}\nbody\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		meta, body, err := parseSnapshot(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		if n, err := io.Copy(io.Discard, body); err != nil || n != meta.Size {
			t.Errorf("read %d of %d bytes: %v", n, meta.Size, err)
		}
	})
}
