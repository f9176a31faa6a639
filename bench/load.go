//go:build linux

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

// sample makes a round of t, during which the servers used cpu.
func (t tally) sample(value float64, cpu time.Duration) sample {
	return sample{value, t.quantile(0.99), t.quantile(1), cpu / time.Duration(max(len(t.latencies), 1)), t.errors}
}

// run goes on until ctx ends, and for limit at most.
func (l load) run(ctx context.Context, limit time.Duration) (t tally) {
	failed := func(err error) {
		if t.errors++; t.errors == 1 {
			progress("   error: %v", err)
		}
	}
	p, err := newPoller()
	if err != nil {
		failed(err)
		return t
	}
	defer p.close()
	next := func(c *conn) {
		n := rand.IntN(l.keys)
		_ = c.send(l.calls[n%len(l.calls)], n) // a broken connection shows when it is read
	}
	open := func(address string) {
		if c, err := p.dial(address); err != nil {
			failed(err)
		} else {
			next(c)
		}
	}

	start := time.Now()
	for i := range l.connections {
		open(l.addresses[i%len(l.addresses)])
	}
	for len(p.conns) > 0 && err == nil {
		over := ctx.Err() != nil || time.Since(start) >= limit
		err = p.poll(func(c *conn) {
			if err := c.receive(l.calls[c.key%len(l.calls)]); err != nil {
				failed(err)
				if p.drop(c); !over {
					open(c.address)
				}
			} else if t.latencies = append(t.latencies, time.Since(c.sent)); over {
				p.drop(c)
			} else {
				next(c)
			}
		})
	}
	if t.elapsed = time.Since(start); err != nil {
		failed(err)
	}
	slices.Sort(t.latencies)
	return t
}

// forEachKey makes the call once for each key number below count.
func forEachKey(ctx context.Context, address string, call call, count int) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range fullLoad {
		group.Go(func() error {
			c, err := dial(address)
			if err != nil {
				return err
			}
			defer c.close()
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
