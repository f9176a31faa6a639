package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/structs"
)

const (
	// uploadBudget bounds the large bodies that a server holds in memory.
	uploadBudget = 128 << 20
	// uploadShare bounds those of one caller, who may be slow to send them.
	uploadShare = uploadBudget / 2
)

var errNoUploadRoom = &RateError{
	fmt.Sprintf("a server takes in %d MiB of large bodies at a time, and %d MiB from one caller", uploadBudget>>20, uploadShare>>20), time.Second,
}

// BeginUpload makes room for a large body until end is called, and waits for
// that no longer than patience. It refuses a sender whose token is not good, or
// who has none where nothing is open to the anonymous.
func (s *Service) BeginUpload(ctx context.Context, call Call, size int64, patience time.Duration) (end func(), err error) {
	r := s.begin(call, Operation{Name: "upload", Permit: func(c *auth.Caller) error {
		if powerless(c) {
			return auth.Denied("this needs a token")
		}
		return nil
	}})
	r.counted = true // the request itself will be, if it is let in
	view, err := s.store.Current(ctx)
	if err == nil {
		err = r.authorize(ctx, view, r.start)
	}
	if errors.Is(err, structs.ErrPermissionDenied) && s.rates != nil {
		err = cmp.Or(s.rates.allow(r.identity(), r.start), err)
	}
	r.finish(err)
	if err != nil {
		return nil, r.refuse(err)
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The anonymous are one caller, or two addresses could fill the room.
	end, ok := s.uploads.enter(ctx, r.caller.Author, size)
	if !ok {
		return nil, r.refuse(errNoUploadRoom)
	}
	return end, nil
}

// uploadRoom shares out uploadBudget. An upload first waits for its caller's
// share, so that what a caller sends beyond that is in nobody else's way.
type uploadRoom struct {
	budget *semaphore.Weighted

	mu     sync.Mutex
	shares map[string]*share
}

type share struct {
	bytes   *semaphore.Weighted
	uploads int // that hold some of it, or wait to
}

func newUploadRoom() *uploadRoom {
	return &uploadRoom{budget: semaphore.NewWeighted(uploadBudget), shares: map[string]*share{}}
}

// enter takes room that is free at once, even if ctx has ended.
func (u *uploadRoom) enter(ctx context.Context, caller string, size int64) (leave func(), ok bool) {
	take := func(from *semaphore.Weighted) bool { return from.TryAcquire(size) || from.Acquire(ctx, size) == nil }
	own := u.join(caller)
	if take(own) {
		if take(u.budget) {
			return func() {
				u.budget.Release(size)
				own.Release(size)
				u.part(caller)
			}, true
		}
		own.Release(size)
	}
	u.part(caller)
	return nil, false
}

// join returns the caller's share, which lasts until each join has had its part.
func (u *uploadRoom) join(caller string) *semaphore.Weighted {
	u.mu.Lock()
	defer u.mu.Unlock()
	own := u.shares[caller]
	if own == nil {
		own = &share{bytes: semaphore.NewWeighted(uploadShare)}
		u.shares[caller] = own
	}
	own.uploads++
	return own.bytes
}

func (u *uploadRoom) part(caller string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.shares[caller].uploads--; u.shares[caller].uploads == 0 {
		delete(u.shares, caller)
	}
}
