package state

import (
	"hash/maphash"
	"sync"
)

// watchlist serves the watches that memdb cannot. To memdb a whole [shelf] is one
// row. And for a missing row it gives the nearest node of its tree, which changes with
// every write below it: each job's variable would wake all who miss "nomad/jobs".
//
// No watcher has to sign off, as the topics are bounded. A live variable has its own.
// Missing rows and prefixes, which are anyone's to choose, share theirs by hash, so
// their watchers now and then wake for nothing.
type watchlist struct {
	seed maphash.Seed

	mu       sync.Mutex
	channels map[topic]chan struct{}
	// announced has the index of the last news of a topic, or of any that shares its place.
	announced [4096]uint64
}

// A topic is a hash of what is watched.
type topic uint64

// sharedTopics is how many there are for missing rows, and again for prefixes.
const sharedTopics = 1 << 16

func newWatchlist() *watchlist {
	return &watchlist{seed: maphash.MakeSeed(), channels: map[topic]chan struct{}{}}
}

// variable is the topic of a live variable's next change.
func (w *watchlist) variable(id rowID) topic { return topic(maphash.Comparable(w.seed, id)) }

// absence is the topic of a missing row's creation.
func (w *watchlist) absence(key draftKey) topic {
	return topic(maphash.Comparable(w.seed, key) % sharedTopics)
}

// prefix is the topic of any change of a live variable whose path begins with id's name.
func (w *watchlist) prefix(id rowID) topic { return sharedTopics + w.variable(id)%sharedTopics }

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// watch returns a channel that closes once there is news of t that a view at index lacks.
func (w *watchlist) watch(t topic, index uint64) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if *w.lastNews(t) > index {
		return closed
	}
	if w.channels[t] == nil {
		w.channels[t] = make(chan struct{})
	}
	return w.channels[t]
}

func (w *watchlist) lastNews(t topic) *uint64 { return &w.announced[t%topic(len(w.announced))] }

// announce wakes the watchers of new rows and of changed variables, after their commit at index.
func (w *watchlist) announce(index uint64, created []draftKey, variables []rowID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wake := func(t topic) {
		*w.lastNews(t) = index
		if watched, ok := w.channels[t]; ok {
			close(watched)
			delete(w.channels, t)
		}
	}
	for _, key := range created {
		wake(w.absence(key))
	}
	for _, id := range variables {
		wake(w.variable(id))
		for end := range len(id.name) + 1 {
			wake(w.prefix(rowID{id.group, id.name[:end]}))
		}
	}
}
