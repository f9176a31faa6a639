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
	// slowRounds is for the rows whose rounds take seconds each.
	slowRounds = 3
)

func singleNode(ctx context.Context, b *bench) error {
	systems, err := b.startAll(ctx, setup{1, usualKeys, b.tls}, cofferName, nomadName, vaultName, bareName)
	if err != nil {
		return err
	}
	stores := slices.DeleteFunc(slices.Clone(systems), func(s *system) bool { return s.name == bareName })
	b.compare(ctx, rate("Read, 64 connections, 1 node", targets{nomadName: 2}), systems, reads(usualKeys))
	err = b.compareJWTs(ctx, systems[0])
	b.compare(ctx, rate("Write, 64 connections, 1 node", targets{nomadName: 3}), stores, writes())
	b.compareWatchers(ctx, slices.DeleteFunc(systems, func(s *system) bool { return s.name == vaultName }))
	return err
}

// jobRoute is the variable of the job with a key's number.
const jobRoute = "/v1/var/nomad/jobs/" + slot

func (s *system) fillJobs(ctx context.Context, count int) error {
	return forEachKey(ctx, s.nodes[0], newCall("PUT", jobRoute, s.admin, `{"Items":`+items+"}", ownValue), count)
}

// compareJWTs has each of many workloads read its own job's variable.
func (b *bench) compareJWTs(ctx context.Context, coffer *system) error {
	byJWT, byToken := variant(coffer, "coffer, JWTs"), variant(coffer, "coffer, a token")
	r := rate("Read with 1,000 workload JWTs", targets{byToken.name: 0.9})
	if !b.wanted.MatchString(r.name) {
		return nil
	}
	if err := coffer.fillJobs(ctx, workloads); err != nil {
		return err
	}
	calls := make([]call, workloads)
	err := inParallel(ctx, fullLoad, workloads, func(next func() (int, bool)) error {
		for n, ok := next(); ok; n, ok = next() {
			workload, err := ask[struct{ Token string }](coffer, "PUT", "/v1/workloads", struct{ Job string }{keyName(n)})
			if err != nil {
				return err
			}
			calls[n] = newCall("GET", jobRoute, workload.Token, "", ownValue)
		}
		return nil
	})
	if err != nil {
		return err
	}
	b.compare(ctx, r, []*system{byJWT, byToken}, throughput(*duration, func(s *system) load {
		if s == byJWT {
			return s.fullLoad(workloads, calls...)
		}
		return s.fullLoad(usualKeys, s.read)
	}))
	return nil
}

func threeNodes(ctx context.Context, b *bench) error {
	systems, err := b.startAll(ctx, setup{3, usualKeys, b.tls}, cofferName, nomadName, vaultName)
	if err != nil {
		return err
	}
	b.compare(ctx, rate("Read, 64 connections over 3 nodes", nil), systems, reads(usualKeys))
	b.compare(ctx, rate("Write, 64 connections over 3 nodes", targets{nomadName: 3}), systems, writes())
	b.compare(ctx, rate("Write, 1 connection, 3 nodes", targets{nomadName: 1.5}), systems, oneWriter)
	b.compare(ctx, row{name: "Leader killed to next write", unit: "ms", rounds: slowRounds, targets: targets{nomadName: 1 / 0.6}}, systems, failover)
	return nil
}

// plainReads are without TLS or an audit log.
func plainReads(ctx context.Context, b *bench) error {
	measure := func(nodes int, r row) error {
		if !b.wanted.MatchString(r.name) {
			return nil
		}
		defer b.closeAll()
		systems, err := b.startAll(ctx, setup{nodes, usualKeys, nil}, cofferName, nomadName)
		if err == nil {
			b.compare(ctx, r, systems, reads(usualKeys))
		}
		return err
	}
	return errors.Join(
		measure(1, rate("Read over plain HTTP, 1 node", targets{nomadName: 2.2})),
		measure(3, rate("Read over plain HTTP, 3 nodes", targets{nomadName: 2.5})),
	)
}

func largeStore(ctx context.Context, b *bench) error {
	systems, err := b.startAll(ctx, setup{1, largeKeys, b.tls}, cofferName, nomadName, vaultName)
	if err != nil {
		return err
	}
	first, last := variant(systems[0], "coffer, first page"), variant(systems[0], "coffer, last page")
	anywhere := func(ctx context.Context, s *system) (sample, error) { return pageTime(ctx, s, slot) }
	atAnEnd := func(ctx context.Context, s *system) (sample, error) {
		return pageTime(ctx, s, keyName(map[*system]int{first: 0, last: largeKeys - pageSize}[s]))
	}
	b.compare(ctx, row{name: "Resident memory, 100,000 keys", unit: "MiB", rounds: slowRounds, targets: targets{nomadName: 1 / 0.25}}, systems, memory(largeKeys))
	b.compare(ctx, row{name: "A page of 100 anywhere in 100,000 keys", unit: "ms", targets: targets{nomadName: 50}}, withVariables(systems), anywhere)
	b.compare(ctx, row{name: "The last page and the first", unit: "ms", targets: targets{first.name: 0.9}}, []*system{last, first}, atAnEnd)
	b.compare(ctx, row{name: "kill -9 to first read, 100,000 keys", unit: "ms", rounds: slowRounds, targets: targets{nomadName: 5, vaultName: 1}}, systems, restart)
	return nil
}

// soak counts the elections that full load alone brings about.
func soak(ctx context.Context, b *bench) error {
	s, err := b.startCoffer(ctx, 3, usualKeys)
	if err != nil {
		return err
	}
	before, err := candidacies(s, 0, 1, 2)
	if err != nil {
		return err
	}
	// Two writes for each read.
	t, err := s.fullLoad(usualKeys, s.write, s.write, s.read).run(ctx, 0, *soakTime)
	if err != nil {
		return err
	}
	after, err := candidacies(s, 0, 1, 2)
	name := fmt.Sprintf("Elections in %s at %s requests a second", t.length().Round(time.Second), number(t.rate()))
	b.record(row{name: name, limit: new(0.0)}, t.sample(after-before), err)
	return nil
}

func growth(ctx context.Context, b *bench) error {
	var systems []*system
	keys := map[*system]int{}
	for _, size := range []int{1_000_000, largeKeys, usualKeys} {
		s, err := b.startCoffer(ctx, 1, size)
		if err != nil {
			return err
		}
		s.name, keys[s], systems = "coffer, "+number(float64(size))+" keys", size, append(systems, s)
	}
	each := func(probeOf func(keys int) probe) probe {
		return func(ctx context.Context, s *system) (sample, error) { return probeOf(keys[s])(ctx, s) }
	}
	huge, large, usual := systems[0], systems[1], systems[2]
	linear := targets{large.name: 0.1}
	during, without := variant(huge, "coffer, during a snapshot"), variant(huge, "coffer, without")
	b.compare(ctx, rate("Growth: read", targets{usual.name: 0.8}), systems, each(reads))
	b.compare(ctx, row{name: "Growth: resident memory", unit: "MiB", rounds: slowRounds, targets: linear}, systems[:2], each(memory))
	b.compare(ctx, row{name: "Growth: kill -9 to first read", unit: "ms", rounds: slowRounds, targets: linear}, systems[:2], restart)
	b.compare(ctx, rate("Growth: write, 1,000,000 keys", nil), []*system{during, without}, func(ctx context.Context, s *system) (sample, error) {
		if s == during {
			return writesDuringSnapshot(ctx, s)
		}
		return writes()(ctx, s)
	})
	return nil
}
