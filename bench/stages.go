//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	usualKeys = 10_000
	largeKeys = 100_000
	workloads = 1_000
	pageSize  = 100
	perSecond = "/s"
)

func reads(keys int) probe {
	return throughput(func(s *system) load { return load{s.addresses, fullLoad, keys, []call{s.read}} })
}

var writes = throughput(func(s *system) load { return load{s.addresses, fullLoad, usualKeys, []call{s.write}} })

func singleNode(ctx context.Context, b *bench) error {
	systems, err := b.startAll(ctx, 1, usualKeys)
	if err != nil {
		return err
	}
	bare, err := b.start(ctx, product{bareName, startBare}, 1, 0)
	if err != nil {
		return err
	}
	return errors.Join(
		b.compare(ctx, row{name: "Read, 64 connections, 1 node", unit: perSecond}, append(slices.Clone(systems), bare), reads(usualKeys)),
		b.compareJWTs(ctx, systems[0]),
		b.compare(ctx, row{name: "Write, 64 connections, 1 node", unit: perSecond}, systems, writes),
		b.compare(ctx, row{name: "One write wakes 5,000 watchers", unit: "ms", lowerIsBetter: true}, withVariables(systems), wakeWatchers),
	)
}

// compareJWTs has each of many workloads read its own job's variable.
func (b *bench) compareJWTs(ctx context.Context, coffer *system) error {
	const path = "/v1/var/nomad/jobs/" + slot
	if err := forEachKey(ctx, coffer.addresses[0], newCall("PUT", path, coffer.admin, `{"Items":`+items+"}", ownValue), workloads); err != nil {
		return err
	}
	var calls []call
	for n := range workloads {
		workload, err := ask[struct{ Token string }](coffer, "PUT", "/v1/workloads", struct{ Job string }{fmt.Sprintf("%07d", n)})
		if err != nil {
			return err
		}
		calls = append(calls, newCall("GET", path, workload.Token, "", ownValue))
	}
	byJWT := variant(coffer, "coffer, JWTs")
	return b.compare(ctx, row{name: "Read with 1,000 workload JWTs", unit: perSecond}, []*system{byJWT, variant(coffer, "coffer, a token")},
		throughput(func(s *system) load {
			if s == byJWT {
				return load{s.addresses, fullLoad, workloads, calls}
			}
			return load{s.addresses, fullLoad, usualKeys, []call{s.read}}
		}))
}

func largeStore(ctx context.Context, b *bench) error {
	systems, err := b.startAll(ctx, 1, largeKeys)
	if err != nil {
		return err
	}
	first, last := variant(systems[0], "coffer, first page"), variant(systems[0], "coffer, last page")
	end := func(ctx context.Context, s *system) (sample, error) {
		start := map[*system]int{first: 0, last: largeKeys - pageSize}[s]
		return pageTime(ctx, s, fmt.Sprintf("%07d", start))
	}
	return errors.Join(
		b.compare(ctx, row{name: "Resident memory, 100,000 keys", unit: "MiB", lowerIsBetter: true}, systems, memory(largeKeys)),
		b.compare(ctx, row{name: "A page of 100 anywhere in 100,000 keys", unit: "ms", lowerIsBetter: true}, withVariables(systems),
			func(ctx context.Context, s *system) (sample, error) { return pageTime(ctx, s, slot) }),
		b.compare(ctx, row{name: "The last page and the first", unit: "ms", lowerIsBetter: true}, []*system{last, first}, end),
		b.compare(ctx, row{name: "kill -9 to first read, 100,000 keys", unit: "ms", lowerIsBetter: true}, systems, restart),
	)
}

func threeNodes(ctx context.Context, b *bench) error {
	systems, err := b.startAll(ctx, 3, usualKeys)
	if err != nil {
		return err
	}
	oneWriter := func(ctx context.Context, s *system) (sample, error) {
		leader, err := s.leader(ctx)
		if err != nil {
			return sample{}, err
		}
		return throughput(func(s *system) load { return load{s.addresses[leader : leader+1], 1, usualKeys, []call{s.write}} })(ctx, s)
	}
	return errors.Join(
		b.compare(ctx, row{name: "Read, 64 connections over 3 nodes", unit: perSecond}, systems, reads(usualKeys)),
		b.compare(ctx, row{name: "Write, 64 connections over 3 nodes", unit: perSecond}, systems, writes),
		b.compare(ctx, row{name: "Write, 1 connection, 3 nodes", unit: perSecond}, systems, oneWriter),
		b.compare(ctx, row{name: "Leader killed to next write", unit: "ms", lowerIsBetter: true}, systems, failover),
	)
}

// soak counts the elections that full load alone brings about.
func soak(ctx context.Context, b *bench) error {
	s, err := b.start(ctx, b.products[0], 3, usualKeys)
	if err != nil {
		return err
	}
	before, err := candidacies(s)
	if err != nil {
		return err
	}
	// Two writes for each read.
	t := load{s.addresses, fullLoad, usualKeys, []call{s.write, s.write, s.read}}.run(ctx, *soakTime)
	after, err := candidacies(s)
	b.rows = append(b.rows, &row{
		name: fmt.Sprintf("Elections in %s at %s requests a second", t.elapsed.Round(time.Second), number(t.rate())), systems: []string{s.name},
		samples: map[string][]sample{s.name: {t.sample(after-before, 0)}},
	})
	return errors.Join(err, ctx.Err())
}

func growth(ctx context.Context, b *bench) error {
	var systems []*system
	keys := map[*system]int{}
	for _, size := range []int{1_000_000, largeKeys, usualKeys} {
		s, err := b.start(ctx, b.products[0], 1, size)
		if err != nil {
			return err
		}
		s.name, keys[s], systems = "coffer, "+number(float64(size))+" keys", size, append(systems, s)
	}
	each := func(probeOf func(keys int) probe) probe {
		return func(ctx context.Context, s *system) (sample, error) { return probeOf(keys[s])(ctx, s) }
	}
	huge := systems[0]
	during, without := variant(huge, "coffer, during a snapshot"), variant(huge, "coffer, without")
	return errors.Join(
		b.compare(ctx, row{name: "Growth: read", unit: perSecond}, systems, each(reads)),
		b.compare(ctx, row{name: "Growth: resident memory", unit: "MiB", lowerIsBetter: true}, systems[:2], each(memory)),
		b.compare(ctx, row{name: "Growth: kill -9 to first read", unit: "ms", lowerIsBetter: true}, systems[:2], restart),
		b.compare(ctx, row{name: "Growth: write, 1,000,000 keys", unit: perSecond}, []*system{during, without},
			func(ctx context.Context, s *system) (sample, error) {
				if s == during {
					return writesDuringSnapshot(ctx, s)
				}
				return writes(ctx, s)
			}),
	)
}
