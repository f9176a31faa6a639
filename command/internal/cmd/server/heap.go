package server

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/coffer/coffer/internal/backoff"
)

// Go lets the heap double between collections. For a small store that means
// collecting many times a second, and for a large one twice the memory that it
// needs. A server rather lets the heap grow by about two fifths, and to smallHeap in
// any case. Stacks count twice, as they are slow to scan.
const smallHeap = 128 << 20

// paceCollector keeps the collector at that pace until ctx ends. Before started is
// closed only the memory limit makes it run: what a server loads is nearly all kept.
func paceCollector(ctx context.Context, started <-chan struct{}) {
	debug.SetGCPercent(-1)
	defer debug.SetGCPercent(100)
	select {
	case <-started:
	case <-ctx.Done():
	}
	held := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for last := 0; backoff.Sleep(ctx, 100*time.Millisecond) == nil; {
		metrics.Read(held)
		size := max(held[0].Value.Uint64(), 4<<20) // Go's own floor
		goal := max(size+(size+2*held[1].Value.Uint64())*2/5, smallHeap)
		// Setting it stops the world, so small changes are let pass.
		if percent := int(100 * (goal - size) / size); percent > last+last/10 || percent < last-last/10 {
			debug.SetGCPercent(percent)
			last = percent
		}
	}
}
