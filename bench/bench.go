//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// bench is one run: what it has started, and what it has measured.
type bench struct {
	products []product
	running  []*system
	rows     []*row
}

// row is one kind of work, and each system's rounds of it.
type row struct {
	name, unit string
	// lowerIsBetter is set for times and sizes.
	lowerIsBetter bool
	systems       []string
	samples       map[string][]sample
}

// sample is one round.
type sample struct {
	value float64
	// A stall holds up only one request on each connection, too few to move p99.
	p99, slowest time.Duration
	cpu          time.Duration // of the servers, for each operation
	errors       int
}

// check refuses a round without one correct reply, whose time of 0 would beat any other.
func (s sample) check() error {
	if s.value == 0 {
		return fmt.Errorf("nothing was measured, with %d errors", s.errors)
	}
	return nil
}

// A probe measures one round on one system.
type probe func(context.Context, *system) (sample, error)

// start starts a system, and stores keys in it.
func (b *bench) start(ctx context.Context, p product, nodes, keys int) (*system, error) {
	progress("starting %s with %d keys on %d node(s)", p.name, keys, nodes)
	s, err := p.start(ctx, nodes)
	if s != nil {
		b.running = append(b.running, s)
	}
	if err == nil {
		err = forEachKey(ctx, s.addresses[0], s.write, keys)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	return s, nil
}

// startAll starts every product; coffer is the first.
func (b *bench) startAll(ctx context.Context, nodes, keys int) (systems []*system, err error) {
	for _, p := range b.products {
		s, err := b.start(ctx, p, nodes, keys)
		if err != nil {
			return nil, err
		}
		systems = append(systems, s)
	}
	return systems, nil
}

func (b *bench) closeAll() {
	for _, s := range b.running {
		if err := s.close(); err != nil {
			progress("stopping %s: %v", s.name, err)
		}
	}
	b.running = nil
}

// compare measures the systems in turn, round after round, so that a slow spell
// of the machine falls on all of them.
func (b *bench) compare(ctx context.Context, r row, systems []*system, measure probe) error {
	r.samples = map[string][]sample{}
	for round := range *rounds {
		for _, s := range systems {
			s.awaitQuiet(ctx)
			result, err := measure(ctx, s)
			if err = cmp.Or(err, ctx.Err(), result.check()); err != nil {
				return fmt.Errorf("%s, %s: %w", r.name, s.name, err)
			}
			if s.awaitQuiet(ctx); round == 0 {
				r.systems = append(r.systems, s.name)
			}
			r.samples[s.name] = append(r.samples[s.name], result)
			progress("%s, %s: %s %s", r.name, s.name, number(result.value), r.unit)
		}
	}
	b.rows = append(b.rows, &r)
	return nil
}

// throughput is the probe that puts a system under load.
func throughput(loadOf func(*system) load) probe {
	return func(ctx context.Context, s *system) (sample, error) {
		l := loadOf(s)
		l.run(ctx, *duration/8) // warms caches and connections up
		before := s.cpu()
		t := l.run(ctx, *duration)
		return t.sample(t.rate(), s.cpu()-before), nil
	}
}

// variant returns the same servers under another name, to compare them with themselves.
func variant(s *system, name string) *system {
	renamed := *s
	renamed.name = name
	return &renamed
}

func withVariables(systems []*system) []*system {
	return slices.DeleteFunc(slices.Clone(systems), func(s *system) bool { return !s.hasVariables })
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
