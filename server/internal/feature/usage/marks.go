package usage

import (
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/state"
)

// Marks keep their versions' ciphertext alive, so both their number and its size
// are bounded. At half of either bound they are digested early.
const (
	maxMarks     = 250_000
	maxMarkBytes = 128 << 20
)

// Marks gathers what the road discloses. It is safe for concurrent use.
type Marks struct {
	mu sync.Mutex
	// times is all that a repeated read touches.
	times map[markKey]int64
	marks []mark
	large map[*state.VariableVersion]struct{}
	bytes int
	// droppedTime is when a mark last found no room.
	droppedTime int64
	filling     chan struct{}
	// earlyBytes is the size at which they are digested early.
	earlyBytes int
}

// userKey tells users apart: a token by its accessor, and a job by its namespace and path.
type userKey struct{ namespace, id string }

// markKey is small, so that the map of a whole fleet stays in the processor's cache.
type markKey struct {
	version *state.VariableVersion
	// who is a seeded hash of the user, the items shown, and whether it wrote them.
	who uint64
}

var markSeed = maphash.MakeSeed()

type mark struct {
	request.Disclosure
	caller *auth.Caller
	time   int64
}

func markKeyOf(user userKey, d request.Disclosure) markKey {
	type who struct {
		user    userKey
		items   string
		written bool
	}
	return markKey{d.Version, maphash.Comparable(markSeed, who{user, strings.Join(d.Items, "\x00"), d.Written})}
}

// NewMarks returns an empty set, which is digested before it keeps more than
// memory bytes of ciphertext alive.
func NewMarks(memory int) *Marks {
	m := &Marks{filling: make(chan struct{}, 1), earlyBytes: min(memory, maxMarkBytes/2)}
	m.take()
	return m
}

// Saw implements [request.Witness].
func (m *Marks) Saw(caller *auth.Caller, now time.Time, disclosed []request.Disclosure) {
	user, at := userOf(caller), now.UnixNano()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range disclosed {
		key := markKeyOf(user, d)
		if isFull := len(m.marks) >= maxMarks || m.bytes >= maxMarkBytes; isFull && m.times[key] == 0 {
			m.droppedTime = max(m.droppedTime, at)
			continue
		}
		m.times[key] = at
		if len(m.times) > len(m.marks) {
			m.add(mark{Disclosure: d, caller: caller})
		}
	}
}

func (m *Marks) add(added mark) {
	m.marks = append(m.marks, added)
	m.bytes += m.weigh(added.Version)
	if m.isHalfFull() {
		select {
		case m.filling <- struct{}{}:
		default:
		}
	}
}

func (m *Marks) isHalfFull() bool { return len(m.marks) >= maxMarks/2 || m.bytes >= m.earlyBytes }

// areFilling reports whether the marks should be digested before their commit.
func (m *Marks) areFilling() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.isHalfFull()
}

// weigh returns the bytes that a new mark keeps alive. A small version counts for each
// of its marks, which is cheaper than to know that it has one, and never reaches the bound.
func (m *Marks) weigh(version *state.VariableVersion) int {
	if version == nil {
		return 0
	}
	size := len(version.Ciphertext)
	if size <= maxMarkBytes/maxMarks {
		return size
	}
	if _, counted := m.large[version]; counted {
		return 0
	}
	m.large[version] = struct{}{}
	return size
}

// take empties the set.
func (m *Marks) take() (marks []mark, droppedTime int64) {
	m.mu.Lock()
	times, marks, droppedTime := m.times, m.marks, m.droppedTime
	m.times, m.marks, m.large = map[markKey]int64{}, nil, map[*state.VariableVersion]struct{}{}
	m.bytes, m.droppedTime = 0, 0
	m.mu.Unlock()

	for i, taken := range marks {
		marks[i].time = times[markKeyOf(userOf(taken.caller), taken.Disclosure)]
	}
	return marks, droppedTime
}

func userOf(caller *auth.Caller) userKey {
	w := caller.Workload
	switch {
	case w == nil:
		return userKey{id: caller.AccessorID}
	case len(w.Chain) == 0:
		return userKey{w.Namespace, w.Subject}
	}
	path := w.Chain[len(w.Chain)-1]
	if len(w.Chain) > 2 && strings.HasPrefix(w.Subject, "system:serviceaccount:") {
		path = strings.TrimSuffix(path, "/tls") // a pod's chain ends with its certificate's path
	}
	return userKey{w.Namespace, path}
}
