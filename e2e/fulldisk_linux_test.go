package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/structs"
)

// limitFiles makes a server's writes fail beyond size bytes into any file. To
// the server that is a full disk, and unlike a small file system it needs no root.
func limitFiles(t *testing.T, s *harness.Server, size uint64) {
	t.Helper()
	var limit unix.Rlimit
	err := unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, nil, &limit)
	if limit.Cur = min(size, limit.Max); err == nil {
		err = unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &limit, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestFullDiskFailsWritesClearlyUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	// With room for some writes the last one is torn; with none, not even a vote can be recorded.
	for _, c := range []struct{ servers, room int }{{1, 200_000}, {1, 0}, {3, 200_000}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, c.servers)
			first, value := cluster.Leader(), strings.Repeat("x", 30_000)
			storeOn(t, first, "v0", value)
			for _, s := range cluster.Servers {
				limitFiles(t, s, uint64(c.room))
			}
			var err error
			stored := 0
			for err == nil && stored < 100 {
				stored++
				_, _, err = first.Client().PutVariable(t.Context(), fmt.Sprint("v", stored), structs.Content{Items: structs.Items{"value": value}}, api.WriteOptions{})
			}
			if !errors.Is(err, structs.ErrOutcomeUnknown) && !errors.Is(err, structs.ErrUnavailable) || !strings.Contains(err.Error(), "is the disk full?") {
				t.Fatalf("write %d returned %v", stored, err)
			}
			if v, _, err := first.Client().Variable(t.Context(), "v0", structs.Query{Stale: c.servers > 1}); err != nil || v.Items["value"] != value {
				t.Errorf("a read on a full disk: %v", err)
			}

			for _, s := range cluster.Servers {
				limitFiles(t, s, unix.RLIM_INFINITY)
			}
			storeOn(t, first, "after", "1")
			for _, s := range cluster.Servers {
				s.Kill()
			}
			cluster.Start()
			for _, s := range cluster.Servers {
				expectOn(t, s, "after", "1")
				for i := range stored {
					expectOn(t, s, fmt.Sprint("v", i), value)
				}
			}
		})
	}
}
