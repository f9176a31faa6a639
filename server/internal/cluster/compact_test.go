package cluster

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const overwritten = "an overwritten value"

// diskHolds ignores errors, as files come and go under it.
func (s *server) diskHolds(text string) (found bool) {
	_ = filepath.WalkDir(s.config.DataDir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		found = found || bytes.Contains(content, []byte(text))
		return nil
	})
	return found
}

func TestCompactErasesOverwrittenValuesAmidWrites(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	servers[0].put("a", overwritten)
	servers[0].put("a", "new")

	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				_, _ = servers[0].Propose(ctx, 1, []byte("b=1"))
			}
		})
	}
	for _, s := range servers {
		s.expect("a", "new")
		if !s.diskHolds(overwritten) {
			t.Fatalf("%s never stored the value", s.config.Name)
		}
		must(t, s.Compact(t.Context()))
		if s.diskHolds(overwritten) {
			t.Errorf("%s still has the value on its disk", s.config.Name)
		}
	}
}

func TestLessGrowthIsWorthASnapshotOnceWritesPause(t *testing.T) {
	t.Parallel()
	s := newServer(t, "lone")
	s.config.minLogSize = 1 << 20
	s.start().put("a", strings.Repeat("x", 1<<19))
	eventually(t, "a snapshot", func() bool { return s.store.Snapshots.Newest().Index > 0 })
}

func TestQuietLogIsErasedByAgeThoughASnapshotCoversIt(t *testing.T) {
	t.Parallel()
	s := newServer(t, "lone")
	s.config.maxLogAge = 2 * time.Second
	s.start().put("a", overwritten)
	s.put("a", "new")
	must(t, s.snapshot(t.Context()))
	eventually(t, "the value to leave the disk", func() bool { return !s.diskHolds(overwritten) })
	s.crash()
	s.start().expect("a", "new")
}
