//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const watchers = 5_000

// memory is measured as a spell of reads ends, when the heap is at its fullest.
func memory(keys int) probe {
	return func(ctx context.Context, s *system) (sample, error) {
		t := load{s.addresses, fullLoad, keys, []call{s.read}}.run(ctx, *duration/2)
		resident, err := s.residentMiB()
		return sample{value: resident, errors: t.errors}, err
	}
}

// pageTime is the median time of a page that starts at a key, on one connection.
func pageTime(ctx context.Context, s *system, start string) (sample, error) {
	target := fmt.Sprintf("/v1/vars?prefix=bench/&per_page=%d&next_token=default.bench/%s", pageSize, start)
	page := newCall("GET", target, s.token, "", `"bench/`+start+`"`)
	page.count = pageSize
	before := s.cpu()
	t := load{s.addresses, 1, largeKeys - pageSize, []call{page}}.run(ctx, *duration/2)
	return t.sample(milliseconds(t.quantile(0.5)), s.cpu()-before), nil
}

// wakeWatchers is the time from sending a write until the last watcher has it.
func wakeWatchers(ctx context.Context, s *system) (sample, error) {
	var current struct{ ModifyIndex uint64 }
	reply, err := once(s.addresses[0], s.read, 0)
	if err := errors.Join(err, json.Unmarshal(reply, &current)); err != nil {
		return sample{}, err
	}
	news := "changed-" + strconv.FormatUint(current.ModifyIndex, 10)
	watch := newCall("GET", fmt.Sprintf("/v1/var/bench/%s?index=%d&wait=2m", slot, current.ModifyIndex), s.token, "", news)
	change := newCall("PUT", "/v1/var/bench/"+slot, s.token, `{"Items":`+strings.Replace(items, strings.Repeat("p", len(news)), news, 1)+"}", news)

	p, err := newPoller()
	if err != nil {
		return sample{}, err
	}
	defer p.close()
	for range watchers {
		c, err := p.dial(s.addresses[0])
		if err == nil {
			err = c.send(watch, 0)
		}
		if err != nil {
			return sample{}, err
		}
	}
	s.awaitQuiet(ctx) // all are waiting now

	var (
		t      tally
		writer errgroup.Group
	)
	before, sent := s.cpu(), time.Now()
	writer.Go(func() error {
		_, err := once(s.addresses[0], change, 0)
		return err
	})
	for len(t.latencies) < watchers && err == nil {
		var wrong error
		err = p.poll(func(c *conn) {
			wrong = cmp.Or(wrong, c.receive(watch))
			t.latencies = append(t.latencies, time.Since(sent))
		})
		err = cmp.Or(err, wrong)
	}
	return t.sample(milliseconds(t.quantile(1)), s.cpu()-before), errors.Join(err, writer.Wait())
}

func restart(ctx context.Context, s *system) (sample, error) {
	killed := time.Now()
	s.processes()[0].Kill()
	if err := s.relaunch(0); err != nil {
		return sample{}, err
	}
	err := s.awaitRead(ctx, 0)
	return sample{value: milliseconds(time.Since(killed))}, err
}

// failover kills the leader, and afterwards brings it back.
func failover(ctx context.Context, s *system) (sample, error) {
	leader, err := s.leader(ctx)
	if err != nil {
		return sample{}, err
	}
	killed := time.Now()
	s.processes()[leader].Kill()
	err = firstSuccess(ctx, func() error {
		_, err := once(s.addresses[(leader+1)%len(s.addresses)], s.write, 0)
		return err
	})
	took := time.Since(killed)
	if err := errors.Join(err, s.relaunch(leader)); err != nil {
		return sample{}, err
	}
	return sample{value: milliseconds(took)}, s.awaitRead(ctx, leader)
}

// writesDuringSnapshot writes for as long as it takes to save a backup.
func writesDuringSnapshot(ctx context.Context, s *system) (sample, error) {
	saving, saved := context.WithCancel(ctx)
	var save errgroup.Group
	save.Go(func() error {
		defer saved()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addresses[0]+"/v1/operator/snapshot", nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+s.admin)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if _, err = io.Copy(io.Discard, reply.Body); reply.StatusCode != http.StatusOK {
			return errors.New(reply.Status)
		}
		return err
	})
	t := load{s.addresses, fullLoad, usualKeys, []call{s.write}}.run(saving, replyTimeout)
	progress("   the snapshot took %s", t.elapsed.Round(time.Millisecond))
	return t.sample(t.rate(), 0), save.Wait()
}

// candidacies counts how often any of coffer's servers has stood for election.
func candidacies(s *system) (total float64, err error) {
	for _, address := range s.addresses {
		metrics, err := once(address, newCall("GET", "/v1/metrics", s.admin, "", "coffer_raft_state_follower"), 0)
		if err != nil {
			return 0, err
		}
		if _, rest, ok := strings.Cut(string(metrics), "\ncoffer_raft_state_candidate "); ok {
			var count float64
			if _, err := fmt.Sscan(rest, &count); err != nil {
				return 0, err
			}
			total += count
		}
	}
	if total == 0 {
		return 0, errors.New("the metrics count no election, not even the first")
	}
	return total, nil
}
