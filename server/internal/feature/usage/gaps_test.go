package usage_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/internal/testkit/coffertest"
	"github.com/coffer/coffer/server"
	"github.com/coffer/coffer/server/internal/feature/usage"
	"github.com/coffer/coffer/structs"
)

func TestReadsAndQuestionsWriteNothing(t *testing.T) {
	t.Parallel()
	s := coffertest.NewDurable(t)
	s.Restart() // so that the server's own record is there
	token := newToken(s, "read")
	before := s.Put("db", structs.Items{"k": "v"}).ModifyIndex
	for range 20 {
		read(s, token.SecretID, "db")
		wantExposure(t, s, of(token), "db k")
	}
	// The record of this run may still have come between them.
	if entries := s.Put("db", structs.Items{"k": "w"}).ModifyIndex - before - 1; entries > 1 {
		t.Errorf("the log grew by %d entries", entries)
	}
}

func TestCrashMakesOldValuesPossibleUntilTheyChange(t *testing.T) {
	t.Parallel()
	s := coffertest.NewDurable(t)
	token := newToken(s, "read")
	s.Put("read", structs.Items{"k": "1"})
	s.Put("unread", structs.Items{"a": "2", "b": "3"})
	read(s, token.SecretID, "read")
	s.Restart()
	wantExposure(t, s, of(token), "read k")

	s.Stop()
	if err := os.Remove(filepath.Join(s.Config.DataDir, "usage")); err != nil { // which a crash does not leave
		t.Fatal(err)
	}
	s.Start()
	s.AwaitHealthy()
	s.Put("new", structs.Items{"k": "4"})
	wantExposure(t, s, of(token), "read k", "unread a?,b?", "gap crash")
	wantExposure(t, s, of(newToken(s, "read")))
	if usage := must(s.Admin.VariableUsage(t.Context(), "unread")); len(usage.Gaps) != 1 || usage.Gaps[0].Server != "test" {
		t.Errorf("the gaps are %v", usage.Gaps)
	}
	wantJobs(t, s, "new")

	patch(s, s.Token, "unread", structs.Items{"a": "5"})
	s.Restart()
	wantExposure(t, s, of(token), "read k", "unread b?", "gap crash")
}

func TestLastServerToStopKeepsItsMarksForItsNextRun(t *testing.T) {
	t.Parallel()
	c := coffertest.NewCluster(t, 3)
	token, last := newToken(c[0], "read"), c[2]
	c[0].Put("read", structs.Items{"k": "1"})
	c[0].Put("unread", structs.Items{"k": "2"})
	read(last, token.SecretID, "read")
	wantExposure(t, c[0], of(token), "read k")
	for _, s := range c {
		s.Stop()
	}
	if left := must(os.ReadFile(filepath.Join(last.Config.DataDir, "usage"))); bytes.Contains(left, []byte(token.AccessorID)) {
		t.Error("the marks are not encrypted")
	}

	c[0].Start()
	c[1].Start()
	c[0].AwaitHealthy()
	c[1].AwaitHealthy()
	wantExposure(t, c[0], of(token), "read k?", "unread k?", "gap unreachable")
	if result := wantFound(t, c[0], c[0].Token, "unused=1ms"); len(result.Gaps) != 1 {
		t.Errorf("the gaps are %v", result.Gaps)
	}
	last.Start()
	last.AwaitHealthy()
	wantExposure(t, last, of(token), "read k")
}

func TestCleanRestartIsNoCrashInAViewThatLags(t *testing.T) {
	t.Parallel()
	f, dir := newFleet(t, 1), t.TempDir()
	restart := func() *usage.Service {
		next := usage.New(f.road, usage.NewMarks(1<<20))
		f.check(next.TakeOver(dir))
		return next
	}
	f.check(f.usage.HandOver(t.Context(), dir))
	second, before := restart(), f.road.Store.Local()
	f.check(second.Report(t.Context()))
	if second.SeesCrash(before) || second.SeesCrash(f.road.Store.Local()) {
		t.Error("a run that handed over counts as crashed")
	}
	if !restart().SeesCrash(f.road.Store.Local()) {
		t.Error("a run that did not hand over counts as whole")
	}
}

func TestBackupsExposeAllAndRestoresForgetNothing(t *testing.T) {
	t.Parallel()
	s := coffertest.NewDurable(t)
	token := newToken(s, "read")
	operator := must(s.Admin.CreateToken(t.Context(), structs.Token{Type: structs.ManagementToken}))
	s.Put("read", structs.Items{"k": "1"})
	s.Put("unread", structs.Items{"k": "2"})
	var backup bytes.Buffer
	must(s.Client(operator.SecretID).SaveSnapshot(t.Context(), &backup, structs.SnapshotRequest{}))
	s.Put("later", structs.Items{"k": "3"})
	wantExposure(t, s, of(operator), "read k?", "unread k?", "gap backup")

	read(s, token.SecretID, "read")
	s.Must(http.MethodPut, "/v1/var/read", structs.Content{Items: structs.Items{"k": "rotated"}})
	s.Restart()
	wantExposure(t, s, of(token))
	must(s.Admin.RestoreSnapshot(t.Context(), &backup, int64(backup.Len())))
	wantExposure(t, s, of(token), "read k", "unread k?", "gap restore")
}

// commitUsage restarts s until it has stored its ledgers. On a slow machine a shutdown
// gives up on the commit, and leaves them in a file.
func commitUsage(s *coffertest.Server) {
	for committed := false; !committed; {
		s.Stop()
		var left storepb.UsageBatch
		err := proto.Unmarshal(must(os.ReadFile(filepath.Join(s.Config.DataDir, "usage"))), &left)
		committed = len(must(&left, err).GetCiphertext()) == 0
		s.Start()
		s.AwaitHealthy()
	}
}

func TestRestoreIntoAnotherClusterKeepsTheLedgersOfBoth(t *testing.T) {
	t.Parallel()
	const variables = 100 // for several pages
	old := coffertest.NewDurable(t)
	for i := range variables {
		old.Put(fmt.Sprint("app/", i), structs.Items{"k": "v"})
	}
	commitUsage(old)
	var backup bytes.Buffer
	must(old.Admin.SaveSnapshot(t.Context(), &backup, structs.SnapshotRequest{}))

	s := coffertest.NewDurable(t, func(cfg *server.Config) { cfg.SealKey = old.Config.SealKey })
	token := newToken(s, "read")
	s.Put("app/50", structs.Items{"k": "v"})
	read(s, token.SecretID, "app/50")
	commitUsage(s)
	must(s.Admin.RestoreSnapshot(t.Context(), &backup, int64(backup.Len())))
	for i := range variables {
		want := 1
		if i == 50 {
			want = 2 // the cluster's own writer and reader
		}
		if users := must(s.Admin.VariableUsage(t.Context(), fmt.Sprint("app/", i))).Users; len(users) != want {
			t.Errorf("app/%d has the users %v, want %d", i, users, want)
		}
	}
}

func TestWriterThatReadsItsVersionHasBothTimes(t *testing.T) {
	t.Parallel()
	s := coffertest.NewServer(t)
	s.Put("db", structs.Items{"k": "v"})
	read(s, s.Token, "db")
	users := must(s.Admin.VariableUsage(t.Context(), "db")).Users
	if len(users) != 1 || users[0].LastWrite.IsZero() || users[0].LastRead.Before(users[0].LastWrite) {
		t.Errorf("the users are %+v", users)
	}
}
