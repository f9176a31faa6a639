package cluster

import (
	"testing"

	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
	"github.com/coffer/coffer/structs"
)

func (s *server) joining(other *server) *server {
	s.config.Join, s.config.Expect = []string{other.address()}, 0
	return s
}

func TestClusterFormsOnlyWhenEveryAddressAnswers(t *testing.T) {
	t.Parallel()
	servers := planCluster(t, 3)
	servers[0].start()
	servers[1].start()
	for _, s := range servers[:2] {
		s.awaitLog("connect to " + servers[2].address())
		mustFail(t, s.CatchUp(briefly(t)), structs.ErrUnavailable, "not in a cluster")
	}
	servers[2].start().put("a", "1")
	for _, s := range servers {
		s.expect("a", "1")
		if s.ClusterID() != servers[0].ClusterID() || s.view.Load().voters() != 3 {
			t.Errorf("%s is in cluster %q with %v", s.config.Name, s.ClusterID(), s.Members())
		}
	}
}

func TestMistakenJoinListsFormNothing(t *testing.T) {
	t.Parallel()
	a, b, c := newServer(t, "a"), newServer(t, "b"), newServer(t, "c")
	a.config.Join, a.config.Expect = []string{a.address(), b.address()}, 2
	b.config.Join, b.config.Expect = []string{b.address(), c.address()}, 2
	c.config.Join, c.config.Expect = []string{c.address(), c.address()}, 2
	a.start()
	b.start()
	c.start()
	a.awaitLog("expects other servers")
	c.awaitLog("lead to the same server")
	if ids := a.ClusterID() + b.ClusterID() + c.ClusterID(); ids != "" {
		t.Errorf("a cluster formed: %s", ids)
	}
}

func TestMistakenConfigIsRefused(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Config){
		"needs that many addresses": func(c *Config) { c.Expect = 3 },
		"needs HOST:PORT":           func(c *Config) { c.Join = []string{"nowhere"} },
		"--peer-advertise":          func(c *Config) { c.Advertise = "0.0.0.0:4748" },
	} {
		s := newServer(t, "s")
		change(&s.joining(s).config)
		mustFail(t, s.tryStart(), nil, want)
	}
}

func TestLaterServerJoinsBySnapshotAndBecomesAVoter(t *testing.T) {
	t.Parallel()
	first := newServer(t, "first")
	first.config.DataDir = ""
	first.start().put("a", "1")
	must(t, first.Compact(t.Context()))
	second := newServer(t, "second").joining(first).start()
	second.expect("a", "1")
	third := newServer(t, "third").joining(second).start()
	third.awaitVoters(3)
	second.awaitVoters(3)
	first.crash()
	third.put("b", "2")
	second.expect("b", "2")
}

func TestServerWithAnotherKeyIsToldSo(t *testing.T) {
	t.Parallel()
	first := newServer(t, "first").start()
	stranger := newServer(t, "stranger").joining(first)
	stranger.key = newSharedKey(t, "another")
	stranger.start().awaitLog("another seal key")
	first.awaitLog("refused a peer connection")
	mustFail(t, stranger.CatchUp(briefly(t)), structs.ErrUnavailable, "another seal key")
	if members := first.Members(); len(members) != 1 {
		t.Errorf("members = %v", members)
	}
}

func TestWipedMemberRejoinsOnceItsOldIDIsRemoved(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	servers[0].put("a", "1")
	wiped, oldID := servers[2], servers[2].ID()
	wiped.crash()
	wiped.config.DataDir = t.TempDir()
	wiped.start().awaitLog("coffer operator peers remove " + oldID)
	if wiped.ClusterID() != "" || wiped.ID() == oldID {
		t.Fatal("the wiped server took its old place")
	}
	must(t, servers[0].Remove(t.Context(), oldID))
	wiped.expect("a", "1")
	wiped.awaitVoters(3)
}

func TestRemovedMemberCannotForward(t *testing.T) {
	t.Parallel()
	leader, followers := roles(newCluster(t, 3))
	must(t, followers[0].Remove(t.Context(), leader.ID()))
	removed := leader
	leader, _ = roles(followers)
	leader.awaitVoters(2)
	for _, kind := range []peer.Kind{callPropose, callReadIndex, callMethod} {
		_, err := removed.call(t.Context(), leader.self, peer.Bulk, kind, appendNumbers(nil, 0, 1))
		mustFail(t, err, structs.ErrUnavailable, "not a member")
	}
	removed.awaitLog("it was removed")
}

func TestRemovalKeepsTheQuorum(t *testing.T) {
	t.Parallel()
	leader, followers := roles(newCluster(t, 3))
	followers[0].crash()
	mustFail(t, leader.Remove(t.Context(), followers[1].ID()), structs.ErrConflict, "no quorum")
	must(t, leader.Remove(t.Context(), followers[0].ID()))
	must(t, leader.Remove(t.Context(), followers[1].ID()))
	mustFail(t, leader.Remove(t.Context(), leader.ID()), structs.ErrConflict, "no quorum")
	leader.put("a", "1")
}

func TestMemberMovesToANewAddress(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	moved := servers[2]
	moved.crash()
	servers[0].put("a", "1")
	moved.port = newPort(t)
	moved.start().expect("a", "1")
	eventually(t, "the new address", func() bool {
		m, err := servers[0].Find(moved.address())
		return err == nil && m.ID == moved.ID() && m.Voter
	})
}

func TestRecoveryMakesANewClusterThatOldMembersCannotReach(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 3)
	survivor, old := servers[0], servers[1]
	survivor.put("snapshotted", "1")
	survivor.expect("snapshotted", "1")
	must(t, survivor.Compact(t.Context()))
	survivor.put("logged", "2")
	survivor.expect("logged", "2")
	for _, s := range servers {
		s.crash()
	}

	before, err := Inspect(survivor.config.DataDir)
	must(t, err)
	if before.NodeID != survivor.ID() || before.ClusterID != survivor.ClusterID() || len(before.Members) != 3 || before.Index != survivor.raft.LastIndex() {
		t.Errorf("remains = %+v", before)
	}
	_, err = Recover(survivor.config.DataDir, &registers{})
	must(t, err)
	survivor.start()
	survivor.expect("snapshotted", "1")
	survivor.expect("logged", "2")
	survivor.put("recovered", "yes")
	if index := survivor.machine.Index(); index <= before.Index+recoveryGap {
		t.Errorf("index %d may have been used by a write that was lost", index)
	}

	old.start()
	survivor.awaitLog("belongs to cluster")
	old.crash()
	old.config.DataDir = t.TempDir()
	old.joining(survivor).start().expect("recovered", "yes")

	_, err = Recover(t.TempDir(), &registers{})
	mustFail(t, err, nil, "holds no cluster's data")
}
