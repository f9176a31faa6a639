//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/structs"
)

const counterPath = "counter"

// counter is a variable that only grows, and its watchers: one for each
// server, and one that turns to the next server after every answer.
type counter struct {
	t       *testing.T
	cluster *cluster
	seen    []atomic.Int64
	// acknowledged are the values whose write was, each with a variable of its own.
	acknowledged []int
}

func newCounter(t *testing.T, c *cluster) *counter {
	k := &counter{t: t, cluster: c, seen: make([]atomic.Int64, len(c.clients)+1)}
	harness.Eventually(t, func() error { return k.increment(c.clients[0]) })
	return k
}

func numberIn(v structs.Variable) int {
	n, _ := strconv.Atoi(v.Items["n"]) // absent is 0
	return n
}

func receipt(n int) string { return fmt.Sprint("receipts/", n) }

func (k *counter) increment(client *api.Client) error {
	v, _, err := client.Variable(k.t.Context(), counterPath, structs.Query{})
	if err != nil && !errors.Is(err, structs.ErrNotFound) {
		return err
	}
	n := numberIn(v) + 1
	content := structs.Content{Items: structs.Items{"n": strconv.Itoa(n)}}
	_, _, err = client.Txn(k.t.Context(), structs.Txn{Ops: []structs.TxnOp{
		{Op: structs.TxnSet, Path: counterPath, Content: content, CAS: &v.ModifyIndex},
		{Op: structs.TxnSet, Path: receipt(n), Content: content, CAS: new(uint64)},
	}})
	if err == nil {
		k.acknowledged = append(k.acknowledged, n)
	}
	return err
}

func (k *counter) count(ctx context.Context) {
	for server := 0; rest(ctx, 25*time.Millisecond); server++ {
		// A conflict is an earlier, unanswered increment that has landed.
		if err := k.increment(k.cluster.clients[server%len(k.cluster.clients)]); !errors.Is(err, structs.ErrConflict) {
			tolerate(k.t, err)
		}
	}
}

func (k *counter) watchers() (watchers []func(context.Context)) {
	for id := range k.seen {
		watchers = append(watchers, func(ctx context.Context) { k.watch(ctx, id) })
	}
	return watchers
}

func (k *counter) watch(ctx context.Context, id int) {
	clients := k.cluster.clients
	// The wait outlasts the test's patience: only being woken gets a watcher to the last value.
	query := structs.Query{Wait: structs.MaxWait}
	for turn := 0; ctx.Err() == nil; turn++ {
		server := id
		if id == len(clients) {
			server = turn % len(clients)
		}
		v, meta, err := clients[server].Variable(ctx, counterPath, query)
		if !tolerate(k.t, err) {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if before := k.seen[id].Swap(int64(numberIn(v))); int64(numberIn(v)) < before || meta.Index < query.WaitIndex {
			k.t.Errorf("watcher %d went back from %d at index %d to %d at index %d", id, before, query.WaitIndex, numberIn(v), meta.Index)
		}
		query.WaitIndex = meta.Index
	}
}

// conclude checks that every watcher reaches the last value, and that every
// server has every receipt.
func (k *counter) conclude() {
	harness.Eventually(k.t, func() error { return k.increment(k.cluster.clients[0]) })
	last := k.acknowledged[len(k.acknowledged)-1]
	harness.Eventually(k.t, func() error {
		for id := range k.seen {
			if seen := k.seen[id].Load(); seen != int64(last) {
				return fmt.Errorf("watcher %d has seen %d of %d", id, seen, last)
			}
		}
		return nil
	})
	for server, client := range k.cluster.clients {
		stored := map[string]bool{}
		harness.Eventually(k.t, func() error {
			listed, _, err := client.Variables(k.t.Context(), structs.ListQuery{Prefix: "receipts/"})
			for _, v := range listed {
				stored[v.Path] = true
			}
			return err
		})
		for _, n := range k.acknowledged {
			if !stored[receipt(n)] {
				k.t.Errorf("server %d has lost the acknowledged write of %s", server, receipt(n))
			}
		}
		if len(stored) != last {
			k.t.Errorf("server %d has %d receipts for %d increments", server, len(stored), last)
		}
	}
	k.t.Logf("%d watchers followed %d increments, %d of them acknowledged", len(k.seen), last, len(k.acknowledged))
}
