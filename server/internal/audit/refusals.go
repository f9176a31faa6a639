package audit

import (
	"net"
	"sync"
	"time"

	"github.com/coffer/coffer/structs"
)

// Callers without a credential can add at most 2*maxSources+1 records in each
// summaryInterval.
const (
	summaryInterval = time.Minute
	maxSources      = 16
)

// A source is where refused requests come from. The zero source stands for all
// beyond maxSources.
type source struct{ transport, host string }

// refusals counts, by source, those that have no record yet.
type refusals struct {
	mu     sync.Mutex
	counts map[source]uint64
}

// add counts n refusals, and reports whether their source is new in this interval.
func (r *refusals) add(from source, n uint64) (first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[source]uint64{}
	}
	_, known := r.counts[from]
	if !known && len(r.counts) >= maxSources {
		from, known = source{}, true
	}
	r.counts[from] += n
	return !known
}

func (r *refusals) take() map[source]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := r.counts
	r.counts = nil
	return counts
}

// RecordUnauthenticated notes the refusal of a caller without a valid credential.
// The first from a host is recorded at once, and the rest as a count each minute.
func (l *Log) RecordUnauthenticated(e Event) {
	if l == nil {
		return
	}
	from := source{e.Transport, e.Remote}
	if host, _, err := net.SplitHostPort(e.Remote); err == nil {
		from.host = host
	}
	if !l.refusals.add(from, 0) || l.Record(bounded(e)) != nil {
		l.refusals.add(from, 1)
	}
}

// bounded drops the text of a stranger's choosing that names nothing.
func bounded(e Event) Event {
	if (structs.Key{Namespace: e.Namespace, Path: e.Path}).Validate() != nil {
		e.Namespace, e.Path = "", ""
	}
	e.Target = ""
	return e
}

// summarize records the counts, and keeps those that it cannot write.
func (l *Log) summarize() {
	for from, count := range l.refusals.take() {
		summary := Event{Transport: from.transport, Remote: from.host, Operation: "unauthenticated", Outcome: "denied", Count: count}
		if count > 0 && l.Record(summary) != nil {
			l.refusals.add(from, count)
		}
	}
}
