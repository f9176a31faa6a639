package disk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestEntriesBeforeANewFileLeaveTheDisk(t *testing.T) {
	dir := t.TempDir()
	s := open(t, testConfig(dir))
	must(t, s.Log.StartFile()) // of an empty log
	// Every place in a segment, its very end included, is the last one once.
	for last, count := uint64(0), uint64(1); count <= smallSegment/200+2; count++ {
		last += count
		appendThrough(t, s, last)
		must(t, s.Log.StartFile())
		must(t, s.Log.StartFile())
		expectEntries(t, s, last, last)
		appendThrough(t, s, last+1)
		saveSnapshot(t, s, last, 1)
		must(t, s.Log.DropThrough(last))

		segments, err := filepath.Glob(filepath.Join(dir, "log", "*.wal"))
		must(t, err)
		for _, path := range segments {
			if content, _ := os.ReadFile(path); bytes.Contains(content, entry(last).Data) {
				t.Fatalf("%s still holds entry %d", path, last)
			}
		}
		must(t, s.Close())
		s = open(t, testConfig(dir))
		expectEntries(t, s, last+1, last+1)
	}
	must(t, s.Close())
}
