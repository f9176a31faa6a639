package request

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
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

// hands serve the whole process, for as long as it lives.
var hands = struct {
	// places has an element for each attempt that holds up others.
	places chan struct{}

	mu sync.Mutex
	// idle is taken from its end, so that no more stacks stay large than are needed.
	idle []*hand
}{places: make(chan struct{}, handCount)}

// delegate has a hand run work, waits for it, and passes its panic on.
func delegate(work func()) {
	hands.places <- struct{}{}
	h := takeHand()
	giveWay := time.AfterFunc(handPatience, func() { <-hands.places })
	h.work <- work
	reason := <-h.panicked
	h.rest()
	if giveWay.Stop() {
		<-hands.places
	}
	if reason != nil {
		panic(reason)
	}
}

func takeHand() *hand {
	hands.mu.Lock()
	defer hands.mu.Unlock()
	if last := len(hands.idle) - 1; last >= 0 {
		h := hands.idle[last]
		hands.idle = hands.idle[:last]
		return h
	}
	h := &hand{make(chan func()), make(chan any)}
	go h.serve()
	return h
}

// rest makes h idle, or ends it if enough are.
func (h *hand) rest() {
	hands.mu.Lock()
	defer hands.mu.Unlock()
	if len(hands.idle) < handCount {
		hands.idle = append(hands.idle, h)
	} else {
		close(h.work)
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
