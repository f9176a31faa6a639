package httpapi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/coffer/coffer/internal/testkit/coffertest"
	"github.com/coffer/coffer/server"
	"github.com/coffer/coffer/structs"
)

// oneWaiterEach lets a caller have one blocking query, which is what makes a
// waiting query visible to blockOn.
func oneWaiterEach(c *server.Config) { c.MaxBlockingQueries = 2 }

// blockOn sends a query that waits for the next change, and returns once it is
// waiting: of two such queries, one has then been turned away.
func blockOn(s *coffertest.Server, token, target string) <-chan coffertest.Reply {
	index := s.HTTP(token, get, target, nil).Index()
	replies := make(chan coffertest.Reply, 2)
	for range 2 {
		go func() { replies <- s.HTTP(token, get, fmt.Sprintf("%s&index=%d&wait=1m", target, index), nil) }()
	}
	(<-replies).Want(429, "blocking queries")
	return replies
}

func TestBlockingQueriesWakeOnTheirOwnChange(t *testing.T) {
	t.Parallel()
	s := coffertest.NewServer(t, oneWaiterEach)

	pending := blockOn(s, s.Token, "/v1/var/p/a?")
	s.Put("p/ab", someItems)
	s.Put("p/a", structs.Items{"n": "one"})
	if reply := (<-pending).Want(200, "one"); reply.Header.Get("X-Coffer-Server") == "" || reply.Header.Get("X-Coffer-Cluster") == "" {
		t.Errorf("the reply does not name its server: %v", reply.Header)
	}

	pending = blockOn(s, s.Token, "/v1/var/p/a?")
	s.Put("p/a/b", someItems)
	s.HTTP(s.Token, put, "/v1/var/p/a?cas=0", bodyOf(someItems)).Want(409)
	s.Put("p/a", structs.Items{"n": "two"})
	(<-pending).Want(200, "two")

	pending = blockOn(s, s.Token, "/v1/var/p/a?")
	deleted := s.Must(del, "/v1/var/p/a", nil).Index()
	if reply := (<-pending).Want(404); reply.Index() < deleted {
		t.Errorf("the index is %d, before the delete at %d", reply.Index(), deleted)
	}

	pending = blockOn(s, s.Token, "/v1/vars?prefix=p/")
	s.Must(del, "/v1/var/p/ab", nil)
	(<-pending).Want(200, "p/a/b").Lacks("p/ab")

	unchanged := s.Get("p/a/b")
	s.Must(get, fmt.Sprintf("/v1/var/p/a/b?index=%d&wait=20ms", unchanged.ModifyIndex), nil).Want(200, `"k":"v"`)
}

func TestStreamedReplyToAQueryThatMayBlockNamesItsServer(t *testing.T) {
	t.Parallel()
	reply := coffertest.NewServer(t).Must(get, "/v1/operator/snapshot?index=1", nil)
	if reply.Header.Get("X-Coffer-Server") == "" || reply.Header.Get("X-Coffer-Cluster") == "" {
		t.Errorf("the headers are %v", reply.Header)
	}
}

func TestBlockingQueryIsAuthorizedAgainBeforeItsAnswer(t *testing.T) {
	t.Parallel()
	s := coffertest.NewServer(t, oneWaiterEach)
	s.Put("nomad/jobs/web", someItems)
	token, workload := s.NewToken(coffertest.Grant("default", "*", "read")), s.NewWorkload("default", structs.WorkloadSpec{Job: "web"})
	byToken, byWorkload := blockOn(s, token.SecretID, "/v1/var/nomad/jobs/web?"), blockOn(s, workload.Token, "/v1/self/vars?")

	s.Must(del, "/v1/acl/token/"+token.AccessorID, nil)
	s.Must(del, "/v1/workload/"+workload.ID, nil)
	s.Put("nomad/jobs/web", structs.Items{"k": "next-secret"})
	(<-byToken).Want(403).Lacks("next-secret")
	(<-byWorkload).Want(403).Lacks("next-secret")
}

func TestOwnVariablesMergeAndBlock(t *testing.T) {
	t.Parallel()
	s := coffertest.NewServer(t, oneWaiterEach)
	s.Put("nomad/jobs", structs.Items{"a": "all", "b": "all"})
	s.Put("nomad/jobs/web/g/t", structs.Items{"b": "task"})
	token := s.NewWorkload("default", structs.WorkloadSpec{Job: "web", Group: "g", Task: "t"}).Token

	pending := blockOn(s, token, "/v1/self/vars?")
	s.Put("nomad/jobs/other", someItems)
	s.Put("nomad/jobs/web", structs.Items{"a": "job", "b": "job"})
	own := coffertest.Decode[structs.SelfVariables]((<-pending).Want(200, `{"a":"job","b":"task"}`))
	if want := []string{"nomad/jobs", "nomad/jobs/web", "nomad/jobs/web/g/t"}; !slices.Equal(own.Paths, want) {
		t.Errorf("the paths are %q", own.Paths)
	}

	pending = blockOn(s, token, "/v1/self/vars?")
	s.Must(del, "/v1/var/nomad/jobs/web/g/t", nil)
	(<-pending).Want(200, `{"a":"job","b":"job"}`)

	pending = blockOn(s, token, "/v1/self/vars?")
	attach(s, "no-web", structs.JobACL{Namespace: "default"}, coffertest.Grant("default", "nomad/jobs/web", "deny"))
	(<-pending).Want(200, `{"a":"all","b":"all"}`)

	s.HTTP(s.Token, get, "/v1/self/vars", nil).Want(400, "only a workload")
}

func TestShutdownReleasesBlockingQueries(t *testing.T) {
	t.Parallel()
	s := coffertest.NewServer(t, oneWaiterEach)
	pending := blockOn(s, s.Token, "/v1/var/a?")
	s.Stop()
	(<-pending).Want(503, "shutting down")
}

func TestABlockingQueryCountsOnceAgainstTheRateLimit(t *testing.T) {
	t.Parallel()
	s := coffertest.NewServer(t, func(c *server.Config) { c.RateLimit = 0.001 })
	s.HTTP(s.Token, get, "/v1/var/a?index=1000000&wait=20ms", nil).Want(404)
	s.HTTP(s.Token, get, "/v1/var/a", nil).Want(429)
}
