package sidecar

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/internal/jwtpeek"
	"github.com/coffer/coffer/structs"
)

// The pace at which the workload's namespace is asked for. It is that of the
// other sources, so that all of them age and recover alike.
const (
	namespaceRefresh  = 20 * time.Second
	namespaceTimeout  = 10 * time.Second
	namespaceMinRetry = 100 * time.Millisecond
	namespaceMaxRetry = 5 * time.Second
	tokenCheck        = time.Second
)

// defaultNamespace returns the namespace of a path that names none: the one
// that the user chose, or else the workload's own. Only the servers know that,
// as many platforms' tokens do not hold it.
func (r *reader) defaultNamespace() (string, error) {
	ss := r.sources
	if token, err := ss.client.CurrentToken(); err == nil {
		_, isJWT := jwtpeek.Claims(token)
		ss.hasACLToken = !isJWT
	}
	if !ss.preferOwnNamespace || ss.hasACLToken {
		return ss.client.CurrentNamespace(), nil
	}
	s, err := r.read(namespaceKey)
	if err != nil {
		return "", err
	}
	return s.answer.Namespace, nil
}

// ownNamespace feeds the source of the workload's namespace. It polls, because
// that request cannot block.
type ownNamespace struct {
	mu     sync.Mutex
	answer answer
	err    error
}

func (n *ownNamespace) read() (answer, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.answer, n.err
}

// follow calls report with the outcome of each request that brings news.
func (n *ownNamespace) follow(ctx context.Context, client *api.Client, report func(error)) {
	retry := namespaceMinRetry
	for ctx.Err() == nil {
		token, err := client.CurrentToken()
		var name string
		if err == nil {
			name, err = askNamespace(ctx, client, token)
		}
		if n.record(name, err) {
			report(err)
		}
		pause := namespaceRefresh
		if err != nil {
			pause, retry = retry/2+rand.N(retry/2), min(2*retry, namespaceMaxRetry)
		} else {
			retry = namespaceMinRetry
		}
		sleepWhileTokenIs(ctx, client, token, pause)
	}
}

func (n *ownNamespace) record(name string, err error) (news bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	news = err != nil || n.err != nil || name != n.answer.Namespace
	if n.err = err; err == nil {
		n.answer = answer{Found: true, Namespace: name, Confirmed: time.Now()}
	}
	return news
}

func askNamespace(ctx context.Context, client *api.Client, token string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, namespaceTimeout)
	defer cancel()
	self, err := client.WithToken(token).Self(ctx)
	claims, _ := jwtpeek.Claims(token)
	switch expiry := claims.ExpiresAt; {
	case errors.Is(err, structs.ErrPermissionDenied) && expiry != nil && !time.Now().Before(expiry.Time):
		return "", structs.Errorf(api.ErrTokenExpired, "%w (the token expired at %s)", err, expiry.UTC().Format(time.RFC3339))
	case err != nil:
		return "", err
	case self.Workload == nil:
		return client.CurrentNamespace(), nil
	}
	return self.Workload.Namespace, nil
}

// sleepWhileTokenIs waits for d, or until ctx ends or token is replaced.
func sleepWhileTokenIs(ctx context.Context, client *api.Client, token string, d time.Duration) {
	for ; d > 0; d -= tokenCheck {
		select {
		case <-time.After(min(d, tokenCheck)):
		case <-ctx.Done():
			return
		}
		if current, err := client.CurrentToken(); err == nil && current != token {
			return
		}
	}
}
