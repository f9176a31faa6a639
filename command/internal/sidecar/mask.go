package sidecar

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/coffer/coffer/internal/scrub"
)

const (
	// minMasked is the shortest value that is hidden. Hiding every "1" or "on"
	// would ruin the output, and give the value away too.
	minMasked = 4
	// maxFormerValues bounds the values that stay hidden after being replaced.
	maxFormerValues = 256
)

// masks are the byte strings to hide in the child's output. A nil *masks learns
// nothing.
type masks struct {
	patterns atomic.Pointer[[][]byte]

	// Only passes use these.
	known map[string]*maskedValue
	round int

	// environment is the running child's, whose values are never forgotten.
	environment atomic.Pointer[[]string]
}

type maskedValue struct {
	forms     [][]byte
	lastRound int // in which it was current
}

func newMasks() *masks {
	m := &masks{known: map[string]*maskedValue{}}
	m.patterns.Store(new([][]byte))
	m.environment.Store(new([]string))
	return m
}

// learn hides the current values and token from now on.
func (m *masks) learn(ss *sources) {
	if m != nil {
		token, _ := ss.client.CurrentToken() // the sources report its faults
		m.hide(append(slices.Collect(ss.values()), token))
	}
}

func (m *masks) hide(values []string) {
	m.round++
	before := len(m.known)
	for _, value := range values {
		if len(value) < minMasked {
			continue
		}
		if m.known[value] == nil {
			m.known[value] = &maskedValue{forms: formsOf(value)}
		}
		m.known[value].lastRound = m.round
	}
	if len(m.known) == before {
		return
	}
	m.forgetOldest()
	var patterns [][]byte
	for _, value := range m.known {
		patterns = append(patterns, value.forms...)
	}
	m.patterns.Store(&patterns)
}

func formsOf(value string) (forms [][]byte) {
	for _, form := range scrub.Forms(value) {
		if len(form) >= minMasked {
			forms = append(forms, []byte(form))
		}
	}
	return forms
}

func (m *masks) forgetOldest() {
	inUse := map[string]bool{}
	for _, entry := range *m.environment.Load() {
		_, value, _ := strings.Cut(entry, "=")
		inUse[value] = true
	}
	former := slices.DeleteFunc(slices.Collect(maps.Keys(m.known)), func(value string) bool {
		return m.known[value].lastRound == m.round || inUse[value]
	})
	slices.SortFunc(former, func(a, b string) int { return cmp.Compare(m.known[b].lastRound, m.known[a].lastRound) })
	for _, value := range former[min(len(former), maxFormerValues):] {
		delete(m.known, value)
	}
}

// A maskWriter hides patterns in a stream, however it is cut into writes. It
// holds back only what could be the start of one.
type maskWriter struct {
	masks *masks
	out   io.Writer
	held  []byte
	// hidden is how much of held a mask that is already written stands for.
	hidden int
}

func (w *maskWriter) Write(p []byte) (int, error) {
	patterns := *w.masks.patterns.Load()
	w.held = append(w.held, p...)
	return len(p), w.release(patterns, undecidedFrom(w.held, patterns))
}

// Flush ends the stream.
func (w *maskWriter) Flush() error { return w.release(*w.masks.patterns.Load(), len(w.held)) }

// release writes held[:end]. Matches that overlap become one mask.
func (w *maskWriter) release(patterns [][]byte, end int) error {
	var out []byte
	done := w.hidden
	for _, match := range findAll(w.held, patterns, end) {
		if match.start >= done {
			out = append(append(out, w.held[done:match.start]...), scrub.Mask...)
		}
		done = max(done, match.end)
	}
	if done < end {
		out, done = append(out, w.held[done:end]...), end
	}
	w.held, w.hidden = append(w.held[:0], w.held[end:]...), done-end
	if len(out) == 0 {
		return nil
	}
	_, err := w.out.Write(out)
	return err
}

type span struct{ start, end int }

// findAll returns, in order, every match that starts before limit.
func findAll(text []byte, patterns [][]byte, limit int) (matches []span) {
	for _, pattern := range patterns {
		for start := 0; start < limit; start++ {
			skip := bytes.Index(text[start:], pattern)
			if start += skip; skip < 0 || start >= limit {
				break
			}
			matches = append(matches, span{start, start + len(pattern)})
		}
	}
	slices.SortFunc(matches, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return matches
}

// undecidedFrom returns where the longest end of text starts that more text
// could turn into a match; len(text) if none could.
func undecidedFrom(text []byte, patterns [][]byte) int {
	first := len(text)
	for _, pattern := range patterns {
		for start := max(len(text)-len(pattern)+1, 0); start < first; start++ {
			if text[start] == pattern[0] && bytes.HasPrefix(pattern, text[start:]) {
				first = start
			}
		}
	}
	return first
}
