//go:build faults

package faults

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/structs"
)

// revoker creates and deletes tokens, and tries them on every server meanwhile.
type revoker struct {
	t       *testing.T
	cluster *cluster
	refused atomic.Int64

	mu      sync.Mutex
	live    string // created, and perhaps being deleted
	revoked []string
}

func newRevoker(t *testing.T, c *cluster) *revoker { return &revoker{t: t, cluster: c} }

func (r *revoker) churn(ctx context.Context) {
	turn := 0
	next := func() *api.Client {
		turn++
		return r.cluster.clients[turn%len(r.cluster.clients)]
	}
	for rest(ctx, 50*time.Millisecond) {
		token, err := next().CreateToken(r.t.Context(), structs.Token{Type: structs.ManagementToken})
		if !tolerate(r.t, err) {
			continue
		}
		if err := r.use(next(), token.SecretID); errors.Is(err, structs.ErrPermissionDenied) {
			r.t.Errorf("token %s was refused after it was created", token.AccessorID)
		}
		r.mu.Lock()
		r.live = token.SecretID
		r.mu.Unlock()
		for inDoubt := false; rest(ctx, 100*time.Millisecond); {
			err := next().DeleteToken(r.t.Context(), token.AccessorID)
			if gone := inDoubt && errors.Is(err, structs.ErrInvalid); gone || tolerate(r.t, err) {
				r.mu.Lock()
				r.revoked = append(r.revoked, token.SecretID)
				r.mu.Unlock()
				break
			}
			inDoubt = inDoubt || errors.Is(err, structs.ErrOutcomeUnknown)
		}
	}
}

func (r *revoker) use(client *api.Client, secret string) error {
	_, _, err := client.WithToken(secret).Variable(r.t.Context(), counterPath, structs.Query{})
	return err
}

// expectRefusal returns an error if the server gave no answer.
func (r *revoker) expectRefusal(server int, secret string, write bool) (err error) {
	client := r.cluster.clients[server]
	if write {
		_, _, err = client.WithToken(secret).PutVariable(r.t.Context(), "forbidden", whole("x"), api.WriteOptions{})
	} else {
		err = r.use(client, secret)
	}
	if errors.Is(err, structs.ErrPermissionDenied) {
		r.refused.Add(1)
		return nil
	}
	if tolerate(r.t, err) {
		r.t.Errorf("server %d accepted a revoked token (write: %t)", server, write)
	}
	return err
}

// probes try the last few revoked tokens, which a server that lags still knows.
func (r *revoker) probes() (probes []func(context.Context)) {
	for server, client := range r.cluster.clients {
		probes = append(probes, func(ctx context.Context) {
			for random := randomFor(1000 + server); rest(ctx, 25*time.Millisecond); {
				r.mu.Lock()
				live, recent := r.live, r.revoked[max(len(r.revoked)-4, 0):]
				r.mu.Unlock()
				if len(recent) > 0 {
					_ = r.use(client, live) // to get it into any cache
					_ = r.expectRefusal(server, recent[random.IntN(len(recent))], random.IntN(2) == 0)
				}
			}
		})
	}
	return probes
}

// conclude tries every revoked token once more, on every server.
func (r *revoker) conclude() {
	for _, secret := range r.revoked {
		for server := range r.cluster.clients {
			harness.Eventually(r.t, func() error { return r.expectRefusal(server, secret, false) })
		}
	}
	if _, _, err := r.cluster.Client().Variable(r.t.Context(), "forbidden", structs.Query{}); !errors.Is(err, structs.ErrNotFound) {
		r.t.Errorf("reading what only revoked tokens tried to write: %v", err)
	}
	if len(r.revoked) == 0 {
		r.t.Error("no token was revoked")
	}
	r.t.Logf("%d revoked tokens were refused %d times", len(r.revoked), r.refused.Load())
}
