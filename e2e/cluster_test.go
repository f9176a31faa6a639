package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/structs"
)

// persist repeats a request that an election may fail on a busy machine. Any
// other error fails the test.
func persist(t *testing.T, request func() error) {
	t.Helper()
	harness.Eventually(t, func() error {
		err := request()
		if err != nil && !errors.Is(err, structs.ErrUnavailable) && !errors.Is(err, structs.ErrOutcomeUnknown) {
			t.Fatal(err)
		}
		return err
	})
}

func storeOn(t *testing.T, s *harness.Server, path, value string) {
	t.Helper()
	persist(t, func() error {
		_, _, err := s.Client().PutVariable(t.Context(), path, structs.Content{Items: structs.Items{"value": value}}, api.WriteOptions{})
		return err
	})
}

func expectOn(t *testing.T, s *harness.Server, path, want string) {
	t.Helper()
	persist(t, func() error {
		v, _, err := s.Client().Variable(t.Context(), path, structs.Query{})
		if got := v.Items["value"]; err == nil && got != want {
			t.Fatalf("%s has %s = %.40q, want %.40q", s.Name, path, got, want)
		}
		return err
	})
}

func expectError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %q that says %q", err, kind, text)
	}
}

func expectText(t *testing.T, output string, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		if !strings.Contains(output, text) {
			t.Fatalf("no %q in:\n%s", text, output)
		}
	}
}

// awaitStatus waits until "coffer status" shows so many voters, and so many failures to spare.
func awaitStatus(t *testing.T, s *harness.Server, voters, tolerance int) (status structs.ClusterStatus) {
	t.Helper()
	harness.Eventually(t, func() error {
		result := s.CLI().Run("status", "--out", "json")
		status = structs.ClusterStatus{}
		if json.Unmarshal([]byte(result.Stdout), &status) != nil || status.Voters != voters || status.FailureTolerance != tolerance {
			return fmt.Errorf("status: %+v", result)
		}
		return nil
	})
	return status
}

func TestEveryServerSeesAChangeOnItsNextRequest(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	for round := range 9 {
		through := c.Servers[round%3].Client()
		var token structs.Token
		persist(t, func() (err error) {
			token, err = through.CreateToken(t.Context(), structs.Token{Type: structs.ManagementToken})
			return err
		})
		for _, s := range c.Servers {
			value := fmt.Sprint(round, s.Name)
			persist(t, func() error {
				_, _, err := s.Client().WithToken(token.SecretID).PutVariable(t.Context(), "a", structs.Content{Items: structs.Items{"value": value}}, api.WriteOptions{})
				return err
			})
			expectOn(t, c.Servers[(round+1)%3], "a", value)
		}

		persist(t, func() error {
			if err := through.DeleteToken(t.Context(), token.AccessorID); !errors.Is(err, structs.ErrInvalid) {
				return err
			}
			return nil // an attempt that got no answer has deleted it
		})
		for _, s := range c.Servers {
			revoked := s.Client().WithToken(token.SecretID)
			persist(t, func() (err error) {
				if round%2 == 0 {
					_, _, err = revoked.Variable(t.Context(), "a", structs.Query{})
				} else {
					_, err = revoked.PurgeVariable(t.Context(), "a", api.WriteOptions{})
				}
				if err == nil {
					t.Fatalf("%s accepted a deleted token", s.Name)
				} else if errors.Is(err, structs.ErrPermissionDenied) {
					return nil
				}
				return err
			})
		}
	}
}

func TestIncrementsThroughEveryServerLoseNothing(t *testing.T) {
	t.Parallel()
	const each = 15
	c := harness.StartCluster(t, 3)
	storeOn(t, c.Servers[0], "count", "0")
	var clients sync.WaitGroup
	for _, s := range c.Servers {
		client := s.Client()
		clients.Go(func() {
			// Each client counts its own increments too, which settles a write that got no answer.
			for t.Context().Err() == nil {
				v, _, err := client.Variable(t.Context(), "count", structs.Query{})
				if err == nil {
					total, _ := strconv.Atoi(v.Items["value"])
					own, _ := strconv.Atoi(v.Items[s.Name])
					if own == each {
						return
					}
					v.Items["value"], v.Items[s.Name] = strconv.Itoa(total+1), strconv.Itoa(own+1)
					_, _, err = client.PutVariable(t.Context(), "count", v.Content, api.WriteOptions{CAS: &v.ModifyIndex})
				}
				if err != nil && !errors.Is(err, structs.ErrConflict) && !errors.Is(err, structs.ErrUnavailable) && !errors.Is(err, structs.ErrOutcomeUnknown) {
					t.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
	expectOn(t, c.Servers[0], "count", strconv.Itoa(3*each))
}

func TestWithoutAQuorumOnlyStaleReadsWorkAndNotForEver(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	patient, strict := c.Servers[0], c.NewServer()
	strict.Args = append(strict.Args, "--max-stale", "1s")
	strict.Start()
	awaitStatus(t, strict, 4, 1)
	storeOn(t, patient, "a", "1")
	expectOn(t, patient, "a", "1")
	c.Servers[1].Kill()
	c.Servers[2].Kill()

	status := awaitStatus(t, patient, 4, -1)
	if down := status.Peers[slices.IndexFunc(status.Peers, func(p structs.Peer) bool { return p.Name == "node2" })]; down.Healthy || down.Problem == "" {
		t.Errorf("a killed server is shown as %+v", down)
	}
	written := make(chan error)
	go func() {
		_, _, err := patient.Client().PutVariable(t.Context(), "a", structs.Content{Items: structs.Items{"value": "2"}}, api.WriteOptions{})
		written <- err
	}()
	result := patient.CLI().Start("status")
	_, _, err := patient.Client().Variable(t.Context(), "a", structs.Query{})
	expectError(t, err, structs.ErrUnavailable, "needs 3 of the 4 voting servers")
	expectError(t, <-written, structs.ErrUnavailable, "needs 3 of the 4 voting servers")
	if ended := result.Wait(); ended.ExitCode != 1 || !strings.Contains(ended.Stdout, "1 voter must come back") {
		t.Errorf("coffer status without a quorum: %+v", ended)
	}

	v, meta, err := patient.Client().Variable(t.Context(), "a", structs.Query{Stale: true})
	if err != nil || v.Items["value"] != "1" || meta.KnownLeader || meta.LastContact == 0 {
		t.Errorf("a stale read gave %v, %+v, %v", v.Items, meta, err)
	}
	_, _, err = strict.Client().Variable(t.Context(), "a", structs.Query{Stale: true})
	expectError(t, err, structs.ErrUnavailable, "max_stale")

	c.Servers[1].Start()
	expectOn(t, strict, "a", "1")
}

func TestLockSurvivesTheLossOfTheLeader(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	lock := structs.Lock{ID: "5b0e7c1a-93d4-4f6b-8a27-c1d9e3f40a65", TTL: structs.Duration(time.Hour)}
	acquire := func(s *harness.Server, lock structs.Lock) error {
		_, _, err := s.Client().AcquireLock(t.Context(), "job", lock, structs.Content{})
		return err
	}
	leader := c.Leader()
	persist(t, func() error { return acquire(leader, lock) })
	leader.Kill()

	survivor := c.Leader()
	persist(t, func() error {
		_, err := survivor.Client().RenewLock(t.Context(), "job", lock.ID)
		return err
	})
	expectError(t, acquire(survivor, structs.Lock{}), structs.ErrConflict, "")
	leader.Start()
	if _, err := leader.Client().ReleaseLock(t.Context(), "job", lock.ID); err != nil {
		t.Fatal(err)
	}
	if err := acquire(survivor, structs.Lock{}); err != nil {
		t.Fatal(err)
	}
}

func TestOperatorManagesThePeers(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	cli := c.CLI()
	awaitStatus(t, c.Servers[0], 3, 1)
	expectText(t, cli.MustRun("operator", "peers", "list"), "node1", c.Servers[2].PeerAddr, "follower")
	expectText(t, cli.WithToken("").MustRun("status"), c.Servers[2].PeerAddr)

	heir := c.Followers()[0]
	expectText(t, cli.Run("operator", "peers", "transfer-leader", heir.Name).Stderr, "The leader is "+heir.Name)
	expectText(t, cli.Run("operator", "peers", "remove", "nobody").Stderr, `no member has the ID, name or address "nobody"`)

	reader, err := c.Client().CreateToken(t.Context(), structs.Token{Type: structs.ClientToken, Policies: []string{"observer"}})
	if err == nil {
		_, err = c.Client().PutPolicy(t.Context(), structs.Policy{Name: "observer", Rules: `operator { policy = "read" }`})
	}
	if err != nil {
		t.Fatal(err)
	}
	cli.WithToken(reader.SecretID).MustRun("operator", "peers", "list")
	for _, denied := range []harness.Result{
		cli.WithToken("").Run("operator", "peers", "list"),
		cli.WithToken(reader.SecretID).Run("operator", "peers", "transfer-leader"),
		cli.WithToken(reader.SecretID).Run("operator", "peers", "remove", heir.Name),
	} {
		expectText(t, denied.Stderr, "Permission denied")
	}

	stranger := c.NewServer()
	stranger.SealKeyFile = harness.NewServer(t).SealKeyFile
	stranger.Launch()
	stranger.WaitForOutput("seal key")
	expectText(t, stranger.Log(), "not in a cluster")

	expectText(t, heir.CLI().Run("operator", "peers", "remove", heir.PeerAddr).Stderr, "Removed "+heir.Name)
	heir.WaitForOutput("it was removed")
	awaitStatus(t, c.Servers[(slices.Index(c.Servers, heir)+1)%3], 2, 0)
}
