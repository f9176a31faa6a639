package pluginhost

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/coffer/coffer/internal/scrub"
)

const (
	maxRememberedCalls = 4096
	maxRememberedBytes = 8 << 20
	// outputLag is how long after a call its output may still be arriving.
	outputLag = 10 * time.Second
)

// A memory holds the secrets that a plugin was shown, to hide them in its
// output: those of the calls in flight, and of as many past calls as fit.
type memory struct {
	mu       sync.Mutex
	inFlight map[*scrub.Scrubber]int
	past     []pastCall // oldest first
	bytes    int        // in past
	// blindUntil is when the last call that was forgotten stops being recent.
	blindUntil time.Time
}

type pastCall struct {
	shown *scrub.Scrubber
	size  int
	ended time.Time
}

// hold remembers shown for a call, which ends with release.
func (m *memory) hold(shown *scrub.Scrubber) (release func()) {
	size := shown.Size()
	if size == 0 {
		return func() {}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inFlight == nil {
		m.inFlight = map[*scrub.Scrubber]int{}
	}
	m.inFlight[shown]++
	return func() { m.retire(pastCall{shown, size, time.Now()}) }
}

func (m *memory) retire(call pastCall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inFlight[call.shown]--; m.inFlight[call.shown] == 0 {
		delete(m.inFlight, call.shown)
	}
	m.past = append(m.past, call)
	m.bytes += call.size
	for len(m.past) > maxRememberedCalls || m.bytes > maxRememberedBytes {
		m.bytes -= m.past[0].size
		m.blindUntil = m.past[0].ended.Add(outputLag)
		m.past[0] = pastCall{}
		m.past = m.past[1:]
	}
}

// recall returns what output at now must be scrubbed of. It reports false if a
// recent call had to be forgotten, so that no output is safe to show.
func (m *memory) recall(now time.Time) ([]*scrub.Scrubber, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Before(m.blindUntil) {
		return nil, false
	}
	all := slices.Collect(maps.Keys(m.inFlight))
	for _, call := range m.past {
		all = append(all, call.shown)
	}
	return all, true
}
