package request

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// handCount bounds the attempts under way, however many queries a write has woken.
	handCount = 256
	// handPatience is how long an attempt may hold up others. It may be waiting for a
	// leader, or for a slow client.
	handPatience = 50 * time.Millisecond
)

// A hand is a goroutine that runs one attempt after another, and so keeps the stack
// that a new one would have to grow.
type hand struct {
	work chan func()
	// panicked answers each piece of work, with nil if it returned.
	panicked chan any
}

// idleHands serve the whole process, for as long as it lives. A nil one has yet to start.
var idleHands = func() chan *hand {
	hands := make(chan *hand, handCount)
	for range handCount {
		hands <- nil
	}
	return hands
}()

// delegate has a hand run work, waits for it, and passes its panic on.
func delegate(work func()) {
	h := <-idleHands
	if h == nil {
		h = &hand{make(chan func()), make(chan any)}
		go h.serve()
	}
	replace := time.AfterFunc(handPatience, func() { idleHands <- nil })
	h.work <- work
	reason := <-h.panicked
	if replace.Stop() {
		idleHands <- h
	} else {
		close(h.work)
	}
	if reason != nil {
		panic(reason)
	}
}

func (h *hand) serve() {
	for work := range h.work {
		h.panicked <- panicOf(work)
	}
}

// panicOf adds to a runtime error where it happened, which another goroutine's
// panic would not show. Other reasons stay as they are, since callers compare them.
func panicOf(work func()) (reason any) {
	defer func() {
		reason = recover()
		if err, ok := reason.(runtime.Error); ok {
			reason = fmt.Errorf("%w\n%s", err, debug.Stack())
		}
	}()
	work()
	return nil
}
