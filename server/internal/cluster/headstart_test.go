package cluster

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// awaitOvertaking reports whether s leads, and another server's log soon gets longer than
// its own. A follower that was busy gets no head start, so the wait must end.
func awaitOvertaking(s *server, servers []*server) bool {
	isAhead := func(other *server) bool { return other.raft.LastIndex() > s.raft.LastIndex() }
	for end := time.Now().Add(heartbeatTimeout / 5); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if s.raft.State() == raft.Leader && slices.ContainsFunc(servers, isAhead) {
			return true
		}
	}
	return false
}

// The leader's disk waits until a follower has the entry, and then takes it or refuses it.
func TestFollowersStoreAnEntryBeforeTheirLeaderHas(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]error{"the leader keeps it": nil, "the leader loses it": syscall.ENOSPC} {
		t.Run(name, func(t *testing.T) {
			var slow atomic.Pointer[server]
			servers := planCluster(t, 3)
			for _, s := range servers {
				s.config.disk.Admit = func(size int) (int, error) {
					if slow.Load() == s && awaitOvertaking(s, servers) && slow.CompareAndSwap(s, nil) {
						return size, refusal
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

func TestALeaderThatLosesTheRemovalOfItsOnlyFollowerIsReplaced(t *testing.T) {
	t.Parallel()
	var full atomic.Pointer[server]
	servers := planCluster(t, 2)
	for _, s := range servers {
		s.config.disk.Admit = func(size int) (int, error) {
			if full.Load() != s {
				return size, nil
			}
			awaitOvertaking(s, servers)
			return 0, syscall.ENOSPC
		}
	}
	startAll(servers)
	leader, followers := roles(servers)
	leader.put("key", "1")
	followers[0].expect("key", "1")
	full.Store(leader)
	ctx, cancel := context.WithTimeout(t.Context(), heartbeatTimeout/2)
	defer cancel()
	_ = leader.Remove(ctx, followers[0].ID()) // it succeeds only if the lead has changed hands
	leader.crash()
	full.Store(nil)
	leader.start()
	eventually(t, "a leader", func() bool {
		return slices.ContainsFunc(servers, func(s *server) bool { return s.view.Load().leads })
	})
}
