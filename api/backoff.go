package api

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
	// maxRetryAfter bounds the pause that a server can ask for.
	maxRetryAfter = time.Minute
)

// backoff spaces out the tries that follow a failure. The zero value is ready.
type backoff struct{ ceiling time.Duration }

// next returns the pause after err. It is random, so that a fleet does not
// return to a recovering server all at once.
func (b *backoff) next(err error) time.Duration {
	b.ceiling = min(max(2*b.ceiling, minBackoff), maxBackoff)
	pause := b.ceiling/2 + rand.N(b.ceiling/2)
	if refusal, ok := errors.AsType[*Error](err); ok {
		pause += min(refusal.RetryAfter, maxRetryAfter)
	}
	return pause
}

// sleep waits for d, or until ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
