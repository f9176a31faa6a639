package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coffer/coffer/structs"
)

func TestLoneNodeNeedsNoDiskOrListener(t *testing.T) {
	t.Parallel()
	machine := &registers{}
	n, err := Start(Config{Machine: machine})
	must(t, err)
	result, err := n.Propose(t.Context(), 1, []byte("a=1"))
	must(t, errors.Join(err, n.CatchUp(t.Context()), n.CheckStale(), n.Compact(t.Context())))
	if want := fmt.Sprint(machine.Index()); string(result) != want {
		t.Errorf("result = %q, want %q", result, want)
	}
	must(t, n.Shutdown(t.Context()))
	_, err = n.Propose(t.Context(), 1, []byte("a=2"))
	mustFail(t, err, structs.ErrUnavailable, "shutting down")
}

func TestRestartKeepsIdentityAndState(t *testing.T) {
	t.Parallel()
	s := newServer(t, "lone").start()
	id, cluster := s.ID(), s.ClusterID()
	s.put("snapshotted", "1")
	must(t, s.Compact(t.Context()))
	s.put("logged", "2")
	s.crash()

	s.port, s.config.Name = newPort(t), "renamed"
	s.start()
	s.expect("snapshotted", "1")
	s.expect("logged", "2")
	want := Member{ID: id, Name: "renamed", Address: s.address(), Voter: true, Version: 1}
	if got := s.Members(); len(got) != 1 || got[0] != want || s.ClusterID() != cluster || cluster == "" {
		t.Errorf("after a restart: members %v of cluster %q, want %v of %q", got, s.ClusterID(), want, cluster)
	}
}

func TestEveryNodeReadsWhatAnyNodeWrote(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		servers := newCluster(t, size)
		var clients sync.WaitGroup
		for client := range 8 {
			clients.Go(func() {
				key := fmt.Sprint("key", client)
				for i := range 20 {
					writer, reader := servers[(client+i)%size], servers[(client+2*i+1)%size]
					_, err := writer.Propose(t.Context(), 1, fmt.Append(nil, key, "=", i))
					err = errors.Join(err, reader.CatchUp(t.Context()))
					if got := reader.machine.copy().Values[key]; err != nil || got != strconv.Itoa(i) {
						t.Errorf("read %q after writing %d: %v", got, i, err)
					}
				}
			})
		}
		clients.Wait()
	}
}

func TestReadsWriteNothingToTheLog(t *testing.T) {
	t.Parallel()
	leader, followers := roles(newCluster(t, 3))
	term, last := leader.raft.CurrentTerm(), leader.raft.LastIndex()
	for range 20 {
		must(t, errors.Join(leader.CatchUp(t.Context()), followers[0].CatchUp(t.Context())))
	}
	elections := leader.raft.CurrentTerm() - term // a busy machine may cause some, at two entries each
	if grown := leader.raft.LastIndex() - last; grown > 2*elections {
		t.Errorf("reads added %d entries", grown)
	}
}

func TestLargestCommandReplicates(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 2)
	leader, followers := roles(servers)
	value := strings.Repeat("x", maxCommandSize-len("big="))
	followers[0].put("big", value)
	followers[0].expect("big", value)
	_, err := leader.Propose(t.Context(), 1, make([]byte, maxCommandSize+1))
	mustFail(t, err, structs.ErrTooLarge, "limit")
}

func TestWritesGoOnAfterTheLeaderStops(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	leader, followers := roles(servers)
	leader.put("a", "1")
	leader.crash()
	followers[0].put("b", "2")
	leader.start().expect("b", "2")

	leader, followers = roles(servers)
	term := leader.raft.CurrentTerm()
	must(t, leader.Shutdown(t.Context()))
	if leader.raft.CurrentTerm() == term || strings.Contains(leader.log.String(), "without handing over") {
		t.Error("the leader stopped with no successor")
	}
	followers[0].expect("a", "1")
}

func TestDeadLeaderIsNoticedByItsClosedConnections(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	eventually(t, "an election ahead of the heartbeat timeout", func() bool { // which a busy machine may not manage
		leader, followers := roles(servers)
		leader.put("a", "1")
		leader.crash()
		followers[0].put("a", "2")
		leader.start().expect("a", "2")
		return strings.Contains(followers[0].log.String()+followers[1].log.String(), "the leader is gone")
	})
}

func TestIsolatedLeaderServesOnlyStaleReadsAndNotForEver(t *testing.T) {
	t.Parallel()
	servers := planCluster(t, 3)
	for _, s := range servers {
		s.config.MaxStale = 3 * time.Second
	}
	leader, followers := roles(startAll(servers))
	leader.put("a", "old")
	eventually(t, "stale reads", func() bool { return leader.CheckStale() == nil })
	leader.isolate(true)
	mustFail(t, leader.CatchUp(briefly(t)), structs.ErrUnavailable, "")
	if _, err := leader.Propose(briefly(t), 1, []byte("lost=1")); err == nil {
		t.Error("an isolated leader acknowledged a write")
	}
	followers[0].put("a", "new")

	eventually(t, "the end of stale reads", func() bool { return leader.CheckStale() != nil })
	mustFail(t, leader.CheckStale(), structs.ErrUnavailable, "max_stale")
	_, err := leader.Propose(briefly(t), 1, []byte("lost=2"))
	mustFail(t, err, structs.ErrUnavailable, "needs 2 of the 3")

	leader.isolate(false)
	leader.expect("a", "new")
	leader.expect("lost", "")
}

func TestRestartedNodeHoldsBackStaleReads(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 2)
	servers[0].put("a", "1")
	servers[0].crash()
	servers[1].crash()
	mustFail(t, servers[0].start().CheckStale(), structs.ErrUnavailable, "since it started")
	servers[1].start()
	servers[0].expect("a", "1")
	must(t, servers[0].CheckStale())
}

func TestDeposedLeaderWithALongerLogCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	leader, followers := roles(newCluster(t, 3))
	leader.isolate(true)
	var writers sync.WaitGroup
	for range 50 {
		writers.Go(func() { _, _ = leader.Propose(briefly(t), 1, []byte("lost=1")) })
	}
	writers.Wait()
	followers[0].put("a", "1")
	for _, s := range followers {
		s.expect("a", "1")
		must(t, s.Compact(t.Context()))
	}
	leader.isolate(false)
	leader.expect("a", "1")
	leader.put("b", "2")
	leader.expect("b", "2")
	leader.crash()
	leader.start().expect("b", "2")
	leader.expect("lost", "")
}

func TestLogIsCompactedBySize(t *testing.T) {
	t.Parallel()
	s := newServer(t, "lone")
	s.config.minLogSize = 32 << 10
	s.start()
	var value string
	eventually(t, "the start of the log to go", func() bool {
		value = fmt.Sprint(strings.Repeat("x", 1000), s.raft.LastIndex())
		s.put("a", value)
		first, _ := s.store.Log.FirstIndex()
		return first > 1
	})
	s.crash()
	s.start().expect("a", value)
}

func TestMachineErrorStopsTheNode(t *testing.T) {
	t.Parallel()
	s := newServer(t, "lone").start()
	_, err := s.Propose(t.Context(), 1, []byte(poison))
	mustFail(t, err, structs.ErrOutcomeUnknown, "")
	mustFail(t, <-s.Failed(), nil, "cannot apply poison")
	mustFail(t, s.CatchUp(t.Context()), structs.ErrUnavailable, "")
	mustFail(t, s.CheckStale(), structs.ErrUnavailable, "")
}

func TestNewVersionWaitsForEveryMember(t *testing.T) {
	t.Parallel()
	servers := planCluster(t, 3)
	servers[0].config.Version, servers[1].config.Version = 2, 2
	startAll(servers)
	eventually(t, "a refusal that names the old member", func() bool {
		_, err := servers[0].Propose(briefly(t), 2, []byte("a=early"))
		if err == nil {
			t.Fatal("version 2 was accepted while a member has version 1")
		}
		return errors.Is(err, structs.ErrUnavailable) && strings.Contains(err.Error(), "s2")
	})
	servers[2].crash()
	servers[2].config.Version = 2
	servers[2].start()
	_, err := servers[0].Propose(t.Context(), 2, []byte("a=1"))
	must(t, err)

	servers[2].crash() // what it has reported is not forgotten
	_, err = servers[1].Propose(t.Context(), 2, []byte("a=2"))
	must(t, err)
}

func TestCallsKeepTheirErrorKind(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 2)
	for _, s := range servers {
		s.Handle("greet", func(_ context.Context, name []byte) ([]byte, error) {
			if len(name) == 0 {
				return nil, structs.Errorf(structs.ErrInvalid, "no name")
			}
			return fmt.Appendf(nil, "%s greets %s", s.config.Name, name), nil
		})
	}
	for _, to := range servers {
		answer, err := servers[0].Call(t.Context(), to.ID(), "greet", []byte("you"))
		if want := to.config.Name + " greets you"; err != nil || string(answer) != want {
			t.Errorf("answer = %q, %v; want %q", answer, err, want)
		}
		_, err = to.CallLeader(t.Context(), "greet", nil)
		mustFail(t, err, structs.ErrInvalid, "no name")
	}
	_, err := servers[0].Call(t.Context(), "nobody", "greet", nil)
	mustFail(t, err, structs.ErrNotFound, "nobody")
}

func TestLeaderLoopStartsCaughtUpAndEndsWithTheTerm(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	servers[0].put("a", "1")
	for _, s := range servers {
		s.crash()
	}
	var running [3]atomic.Bool
	for i, s := range servers {
		go s.start().WhileLeader(t.Context(), func(ctx context.Context) {
			if s.machine.copy().Values["a"] != "1" {
				t.Error("the loop ran before the log was applied")
			}
			running[i].Store(true)
			<-ctx.Done()
			running[i].Store(false)
		})
	}
	for i, s := range servers {
		eventually(t, "only the leader's loop to run", func() bool {
			leader, err := servers[0].TransferLeadership(t.Context(), s.ID())
			return err == nil && leader.ID == s.ID() && running[i].Load() && !running[(i+1)%3].Load() && !running[(i+2)%3].Load()
		})
	}
}

func TestRestoreReplacesEveryMembersState(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	_, followers := roles(servers)
	from := followers[0]
	from.put("old", "1")
	large := strings.Repeat("x", 2*chunkSize)
	backup := registerState{Index: 5000, Values: map[string]string{"large": large}}.encode()
	restore := func(snapshot []byte, size int) (err error) {
		eventually(t, "a restore without an election", func() bool {
			err = from.Restore(t.Context(), 1, from.ticket(), 5000, bytes.NewReader(snapshot), int64(size))
			return !errors.Is(err, structs.ErrConflict)
		})
		return err
	}
	mustFail(t, restore(backup[:chunkSize+1], len(backup)), nil, "nothing was restored")
	mustFail(t, restore([]byte("junk"), 4), structs.ErrInvalid, "nothing was restored")
	from.expect("old", "1")

	must(t, restore(backup, len(backup)))
	from.put("new", "2")
	from.expect("new", "2")
	must(t, from.Compact(t.Context()))
	for _, s := range servers { // one comes back from a snapshot, the others from the log
		s.crash()
		s.start().put("newer", "3")
		s.expect("newer", "3")
		s.expect("large", large)
		s.expect("old", "")
		if index := s.machine.Index(); index <= 5000 {
			t.Errorf("index after the restore = %d", index)
		}
	}
}

func TestFullDiskLosesNothingAndServiceResumes(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		var full atomic.Bool
		servers := planCluster(t, size)
		for _, s := range servers {
			s.config.disk.Admit = func(size int) (int, error) {
				if full.Load() {
					return size / 2, syscall.ENOSPC
				}
				return size, nil
			}
		}
		leader, _ := roles(startAll(servers))
		leader.put("before", "1")
		full.Store(true)
		eventually(t, "an error that names the disk", func() bool {
			_, err := leader.Propose(briefly(t), 1, []byte("during=1"))
			if err == nil {
				t.Fatal("a write was acknowledged on a full disk")
			}
			return strings.Contains(err.Error(), "is the disk full?")
		})
		if size == 1 {
			leader.expect("before", "1")
		}
		full.Store(false)
		leader.put("after", "2")
		for _, s := range servers {
			s.crash()
			s.start().expect("before", "1")
			s.expect("after", "2")
		}
	}
}
