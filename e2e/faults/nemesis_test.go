//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/structs"
)

// requestTimeout outlasts a short pause, so that requests meet a server that wakes up.
const requestTimeout = 3 * time.Second

type cluster struct {
	*harness.Cluster
	*network
	t         *testing.T
	addresses []string      // as advertised
	clients   []*api.Client // one for each server
}

func startCluster(t *testing.T, size int) *cluster {
	c := &cluster{Cluster: harness.NewCluster(t, size), network: newNetwork(t, size), t: t}
	for i, s := range c.Servers {
		c.addresses = append(c.addresses, c.proxy(t, i, s.PeerAddr))
	}
	for i, s := range c.Servers {
		s.Args = []string{"--peer-advertise", c.addresses[i], "--join", strings.Join(c.addresses, ","), "--expect", strconv.Itoa(size)}
		c.launch(i)
	}
	c.Start()
	c.Bootstrap()
	for _, s := range c.Servers {
		s.WaitHealthy() // so that even a stale read knows the token
		client, err := api.New(api.Config{Addresses: []string{s.URL()}, Token: c.Token, Timeout: requestTimeout})
		must(t, err)
		c.clients = append(c.clients, client)
	}
	return c
}

func (c *cluster) launch(server int) {
	c.Servers[server].Launch()
	c.started(server, c.Servers[server].PID())
}

func (c *cluster) leader() (leader int) {
	harness.Eventually(c.t, func() error {
		for leader = range c.clients {
			if address, _ := c.clients[leader].LeaderAddress(c.t.Context()); address == c.addresses[leader] {
				return nil
			}
		}
		return errors.New("no server leads")
	})
	return leader
}

func (c *cluster) others(server int, apply func(other int)) {
	for other := range c.Servers {
		if other != server {
			apply(other)
		}
	}
}

func (c *cluster) isolate(server int) {
	c.others(server, func(other int) {
		c.hold(server, other)
		c.hold(other, server)
	})
}

func (c *cluster) transferTo(server int) {
	_, err := c.clients[server].TransferLeadership(c.t.Context(), c.addresses[server])
	if !errors.Is(err, structs.ErrConflict) {
		tolerate(c.t, err)
	}
}

// A fault is done to a victim; other is any other server.
type fault struct {
	name  string
	begin func(c *cluster, victim, other int)
}

var faults = []fault{
	{"kill", func(c *cluster, victim, _ int) { c.Servers[victim].Kill() }},
	{"kill all", func(c *cluster, _, _ int) { c.others(-1, func(server int) { c.Servers[server].Kill() }) }},
	{"stop", func(c *cluster, victim, _ int) {
		if code := c.Servers[victim].Stop().ExitCode; code != 0 {
			c.t.Errorf("server %d exited with %d", victim, code)
		}
	}},
	{"pause", func(c *cluster, victim, _ int) { c.Servers[victim].Pause() }},
	{"isolate", func(c *cluster, victim, _ int) { c.isolate(victim) }},
	{"mute", func(c *cluster, victim, _ int) { c.others(victim, func(other int) { c.hold(victim, other) }) }},
	{"deafen", func(c *cluster, victim, _ int) { c.others(victim, func(other int) { c.hold(other, victim) }) }},
	{"refuse calls from", func(c *cluster, victim, _ int) { c.others(victim, func(other int) { c.refuse(victim, other) }) }},
	{"refuse calls to", func(c *cluster, victim, _ int) { c.others(victim, func(other int) { c.refuse(other, victim) }) }},
	{"cut one link of", func(c *cluster, victim, other int) {
		c.hold(victim, other)
		c.hold(other, victim)
	}},
	{"transfer from", func(c *cluster, _, other int) { c.transferTo(other) }},
	{"transfer from and isolate", func(c *cluster, victim, other int) {
		c.transferTo(other)
		c.isolate(victim)
	}},
}

// torment deals out faults like cards, until time is up and each has come once.
func (c *cluster) torment(random *rand.Rand, duration time.Duration) {
	began := time.Now()
	for round := 0; round == 0 || time.Since(began) < duration; round++ {
		for _, i := range random.Perm(len(faults)) {
			if round > 0 && time.Since(began) > duration {
				break
			}
			victim, role := c.leader(), "leader"
			if random.IntN(3) == 0 {
				victim, role = (victim+1+random.IntN(len(c.Servers)-1))%len(c.Servers), "follower"
			}
			length := time.Duration(300+random.IntN(3000)) * time.Millisecond
			c.t.Logf("%5.1fs  %s %s %d for %s", time.Since(began).Seconds(), faults[i].name, role, victim, length)
			faults[i].begin(c, victim, (victim+1+random.IntN(len(c.Servers)-1))%len(c.Servers))
			down := c.stopped()
			time.Sleep(length)
			c.mend(down)
			time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
			if died := c.stopped(); len(died) > 0 {
				c.t.Fatalf("servers %v ended by themselves", died)
			}
		}
	}
	for _, s := range c.Servers {
		s.WaitHealthy()
	}
}

func (c *cluster) stopped() (servers []int) {
	for i, s := range c.Servers {
		if !s.Running() {
			servers = append(servers, i)
		}
	}
	return servers
}

func (c *cluster) mend(down []int) {
	c.heal()
	for i, s := range c.Servers {
		if slices.Contains(down, i) {
			c.launch(i)
		} else {
			s.Resume()
		}
	}
}

// ballast fills the log, so that snapshots are taken, sent and loaded amid the faults.
func (c *cluster) ballast(ctx context.Context) {
	padding := strings.Repeat("x", 256<<10)
	for i := 0; rest(ctx, 50*time.Millisecond); i++ {
		content := structs.Content{Items: structs.Items{"padding": fmt.Sprint(padding, i)}}
		_, _, err := c.clients[i/50%len(c.clients)].PutVariable(context.WithoutCancel(ctx), "ballast", content, api.WriteOptions{})
		if !tolerate(c.t, err) {
			i += 50
		}
	}
}

// tolerate reports whether err is nil, and fails the test unless a fault explains it.
func tolerate(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, structs.ErrUnavailable) && !errors.Is(err, structs.ErrOutcomeUnknown) && !errors.Is(err, context.Canceled) {
		t.Errorf("unexpected error: %v", err)
	}
	return err == nil
}

func rest(ctx context.Context, d time.Duration) bool {
	time.Sleep(d)
	return ctx.Err() == nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
