package audit

import (
	"sync"
	"time"

	"github.com/coffer/coffer/internal/auditfile"
)

// A batch is the events of concurrent requests, which go to the file in one write.
type batch struct {
	events  *auditfile.Batch
	began   time.Time
	written sync.WaitGroup
	err     error // valid once written; only a write that succeeded clears it
}

// queue gathers the next batch.
type queue struct {
	mu   sync.Mutex
	next *batch
}

// join adds events to the next batch. Whoever is first in it must take it, and mark it written.
func (q *queue) join(events *auditfile.Batch) (joined *batch, first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next != nil {
		q.next.events.Absorb(events)
		return q.next, false
	}
	q.next = &batch{events: events, began: time.Now(), err: errUnrecorded}
	q.next.written.Add(1)
	return q.next, true
}

// take closes the next batch. Later events join a new one.
func (q *queue) take() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.next
	q.next = nil
	return taken
}
