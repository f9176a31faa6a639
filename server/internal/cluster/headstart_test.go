package cluster

import (
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// The leader's disk waits until a follower has the entry, and then takes it or refuses it.
func TestFollowersStoreAnEntryBeforeTheirLeaderHas(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]error{"the leader keeps it": nil, "the leader loses it": syscall.ENOSPC} {
		t.Run(name, func(t *testing.T) {
			var slow atomic.Pointer[server]
			servers := planCluster(t, 3)
			isOvertaken := func(s *server) bool {
				return slices.ContainsFunc(servers, func(other *server) bool { return other.raft.LastIndex() > s.raft.LastIndex() })
			}
			for _, s := range servers {
				s.config.disk.Admit = func(size int) (int, error) {
					// A follower that was busy gets no head start, so the wait must end.
					for end := time.Now().Add(heartbeatTimeout / 5); slow.Load() == s && time.Now().Before(end); time.Sleep(time.Millisecond) {
						if s.raft.State() == raft.Leader && isOvertaken(s) && slow.CompareAndSwap(s, nil) {
							return size, refusal
						}
					}
					return size, nil
				}
			}
			startAll(servers)
			written := 0
			eventually(t, "a follower that is ahead of its leader", func() bool {
				leader, _ := roles(servers)
				slow.Store(leader)
				written++
				leader.put("key", strconv.Itoa(written))
				return slow.Swap(nil) == nil
			})
			for _, s := range servers {
				s.expect("key", strconv.Itoa(written))
			}
			for _, s := range servers {
				s.crash()
				s.start().expect("key", strconv.Itoa(written))
			}
		})
	}
}
