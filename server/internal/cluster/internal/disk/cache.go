package disk

import (
	"sync"

	"github.com/hashicorp/raft"
)

// entryOverhead is roughly what an entry costs beyond its data.
const entryOverhead = 128

func weight(entry *raft.Log) int { return len(entry.Data) + entryOverhead }

// cache holds the end of the log. Unlike [raft.LogCache], it is bounded in bytes.
type cache struct {
	mu      sync.RWMutex
	entries []raft.Log // consecutive
	size    int
}

func (c *cache) get(index uint64, entry *raft.Log) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.entries) == 0 || index-c.entries[0].Index >= uint64(len(c.entries)) {
		return false
	}
	*entry = c.entries[index-c.entries[0].Index]
	return true
}

func (c *cache) add(entries ...*raft.Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.entries); n > 0 && c.entries[n-1].Index+1 != entries[0].Index {
		c.entries, c.size = nil, 0
	}
	for _, entry := range entries {
		c.entries = append(c.entries, *entry)
		c.size += weight(entry)
	}
}

// shrink drops the oldest entries until limit bytes are left, but none above through.
func (c *cache) shrink(limit int, through uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.size > limit && c.entries[0].Index <= through {
		c.size -= weight(&c.entries[0])
		c.entries[0] = raft.Log{}
		c.entries = c.entries[1:]
	}
}
