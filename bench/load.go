package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const fullLoad = 64 // connections

// load is a closed loop: each connection sends its next request when it has
// checked the last reply.
type load struct {
	addresses   []string
	connections int
	keys        int
	// calls has one call for all keys, or one for each.
	calls []call
}

// tally is what a load saw. Only correct replies have a latency.
type tally struct {
	latencies []time.Duration
	errors    int
	elapsed   time.Duration
}

func (t tally) rate() float64 { return float64(len(t.latencies)) / t.elapsed.Seconds() }

// quantile needs the latencies sorted.
func (t tally) quantile(q float64) time.Duration {
	if len(t.latencies) == 0 {
		return 0
	}
	return t.latencies[int(q*float64(len(t.latencies)-1))]
}

// run goes on until ctx ends, and for limit at most.
func (l load) run(ctx context.Context, limit time.Duration) tally {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var (
		stopped atomic.Bool
		all     sync.WaitGroup
		total   tally
	)
	context.AfterFunc(ctx, func() { stopped.Store(true) })
	start, parts := time.Now(), make([]tally, l.connections)
	for i := range parts {
		all.Go(func() { parts[i] = l.loop(l.addresses[i%len(l.addresses)], limit, &stopped) })
	}
	all.Wait()
	total.elapsed = time.Since(start)
	for _, part := range parts {
		total.latencies, total.errors = append(total.latencies, part.latencies...), total.errors+part.errors
	}
	slices.Sort(total.latencies)
	return total
}

func (l load) loop(address string, limit time.Duration, stopped *atomic.Bool) (t tally) {
	for !stopped.Load() {
		c, err := dial(address, limit+replyTimeout)
		for err == nil && !stopped.Load() {
			n, sent := rand.IntN(l.keys), time.Now()
			if err = c.do(l.calls[n%len(l.calls)], n); err == nil {
				t.latencies = append(t.latencies, time.Since(sent))
			}
		}
		if c != nil {
			_ = c.Close()
		}
		if err != nil {
			if t.errors++; t.errors == 1 {
				progress("   error: %v", err)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	return t
}

// forEachKey makes the call once for each key number below count.
func forEachKey(ctx context.Context, address string, call call, count int) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range fullLoad {
		group.Go(func() error {
			c, err := dial(address, time.Hour)
			if err != nil {
				return err
			}
			defer c.Close()
			for n := int(next.Add(1) - 1); n < count && ctx.Err() == nil; n = int(next.Add(1) - 1) {
				if err := c.do(call, n); err != nil {
					return fmt.Errorf("key %d: %w", n, err)
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// firstSuccess starts an attempt at short intervals, without waiting for those
// that hang, and returns when one has succeeded.
func firstSuccess(ctx context.Context, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	succeeded, running := make(chan struct{}), make(chan struct{}, 256)
	announce := sync.OnceFunc(func() { close(succeeded) })
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case running <- struct{}{}:
			go func() {
				if attempt() == nil {
					announce()
				}
				<-running
			}()
		default:
		}
		select {
		case <-succeeded:
			return nil
		case <-ctx.Done():
			return fmt.Errorf("no attempt succeeded: %w", ctx.Err())
		case <-tick:
		}
	}
}
