package usage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/internal/testkit/coffertest"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/cluster"
	"github.com/coffer/coffer/server/internal/feature/usage"
	"github.com/coffer/coffer/server/internal/feature/workloads"
	"github.com/coffer/coffer/server/internal/keyring"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/server/internal/transport/httpapi"
	"github.com/coffer/coffer/server/internal/transport/httpserver"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// A fleet is one store behind two HTTP servers, of which only one takes marks. Each
// of its jobs has a variable of its own, and one that all share.
type fleet struct {
	tb                 testing.TB
	road               *request.Road
	usage              *usage.Service
	tracked, untracked *httptest.Server
	tokens             []string
}

// jobNames takes the token "JOB.." for that job's. Callers are cached, so checking
// signatures would only slow the setup.
type jobNames struct{ auth.Verifier }

func (jobNames) Verify(_ context.Context, _ *state.View, token string) (auth.Verified, error) {
	job := strings.TrimSuffix(token, "..")
	return auth.Registered(job, &storepb.Workload{Namespace: "default", Job: job}, time.Now().Add(time.Hour)), nil
}

func newFleet(tb testing.TB, jobs int) *fleet {
	machine, key, logger := state.New(), sealkey.Generate(), hclog.NewNullLogger()
	node := must(cluster.Start(cluster.Config{DataDir: tb.TempDir(), Name: "test", Machine: store.Machine{Store: machine}, Version: storepb.Version, Logger: logger}))
	tb.Cleanup(func() { _ = node.Shutdown(context.Background()) })
	data := store.New(machine, node, keyring.New(sealkey.NewSet(key)), func() sealkey.Key { return key })
	f, marks := &fleet{tb: tb}, usage.NewMarks(64<<20)
	f.check(data.Initialize(tb.Context()))

	serve := func(road *request.Road) *httptest.Server {
		server := httptest.NewServer(httpapi.New(httpapi.Features{Road: road, Workloads: workloads.New(road)}, httpserver.NewUploads(128<<20), logger))
		server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = clients
		tb.Cleanup(server.Close)
		return server
	}
	cfg := request.Config{Store: data, Auth: auth.New(data.Keys, jobNames{}), Logger: logger}
	f.untracked = serve(request.New(cfg))
	cfg.Witness = marks
	f.road = request.New(cfg)
	f.usage, f.tracked = usage.New(f.road, marks), serve(f.road)

	paths := []string{"nomad/jobs"}
	for i := range jobs {
		paths, f.tokens = append(paths, fmt.Sprint("nomad/jobs/job-", i)), append(f.tokens, fmt.Sprint("job-", i, ".."))
	}
	must(data.Update(tb.Context(), store.System, func(tx *store.Tx) error {
		for _, path := range paths {
			tx.SetVariable(structs.Key{Namespace: "default", Path: path}, structs.Content{Items: structs.Items{"user": "app", "password": path}}, "")
		}
		return nil
	}))
	return f
}

func (f *fleet) check(err error) {
	if err != nil {
		f.tb.Fatal(err)
	}
}

const clients = 10

// read has each of the jobs read its variables once.
func (f *fleet) read(server *httptest.Server, tokens []string) {
	var group sync.WaitGroup
	for share := range slices.Chunk(tokens, (len(tokens)+clients-1)/clients) {
		group.Go(func() {
			for _, token := range share {
				if err := readOwn(f.tb.Context(), server, token); err != nil {
					f.tb.Error(err)
				}
			}
		})
	}
	group.Wait()
}

func readOwn(ctx context.Context, server *httptest.Server, token string) error {
	r := must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/v1/self/vars", nil))
	r.Header.Set("X-Nomad-Token", token)
	reply, err := server.Client().Do(r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("a read got %d", reply.StatusCode)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}

func (f *fleet) cpuTimeOf(work func()) time.Duration {
	var before, after syscall.Rusage
	f.check(syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	work()
	f.check(syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

// compare returns the CPU time of the same reads with and without marks.
func (f *fleet) compare(tokens []string) (tracked, untracked time.Duration) {
	const turn = 100
	spent, servers := map[*httptest.Server]time.Duration{}, []*httptest.Server{f.tracked, f.untracked}
	for some := range slices.Chunk(tokens, turn) {
		slices.Reverse(servers) // the second finds the caches warm
		for _, server := range servers {
			spent[server] += f.cpuTimeOf(func() { f.read(server, some) })
		}
	}
	return spent[f.tracked], spent[f.untracked]
}

func TestFullRecordDropsWhatWasUsedLongestAgoAndSaysSo(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 20)
	f.read(f.tracked, f.tokens[:1])
	f.read(f.tracked, f.tokens[1:])
	f.check(f.usage.Commit(t.Context()))
	limit := f.usage.StoredSize() - 1
	f.check(f.usage.ShrinkTo(t.Context(), limit))

	oldest := must(f.usage.Of(t.Context(), structs.Key{Namespace: "default", Path: "nomad/jobs/job-0"}))
	if len(oldest.Users) != 0 || len(oldest.Gaps) != 1 || oldest.Gaps[0].Reason != structs.GapLimit {
		t.Errorf("the oldest variable has %+v", oldest)
	}
	shared := must(f.usage.Of(t.Context(), structs.Key{Namespace: "default", Path: "nomad/jobs"}))
	if size := f.usage.StoredSize(); size > limit || len(shared.Users) != len(f.tokens) {
		t.Errorf("%d bytes are stored, of %d allowed, and the shared variable has %d users", size, limit, len(shared.Users))
	}
}

func TestLedgersSurviveTheSplitsAndLossesOfTheirPages(t *testing.T) {
	t.Parallel()
	const jobs = 400
	f := newFleet(t, jobs)
	rand.New(rand.NewPCG(1, 2)).Shuffle(jobs, reflect.Swapper(f.tokens))
	recorded := func() (tokens []string) {
		for _, token := range f.tokens {
			path := "nomad/jobs/" + strings.TrimSuffix(token, "..")
			if users := must(f.usage.Of(t.Context(), structs.Key{Namespace: "default", Path: path})).Users; len(users) == 1 && users[0].ID == path {
				tokens = append(tokens, token)
			}
		}
		return tokens
	}
	for _, round := range []string{"at first", "after all were dropped"} {
		for some := range slices.Chunk(f.tokens, jobs/8) {
			f.read(f.tracked, some)
			f.check(f.usage.Commit(t.Context()))
		}
		if got, pages := len(recorded()), f.usage.Pages(); got != jobs || pages < 5 || pages > jobs/10 {
			t.Errorf("%s, %d of %d jobs are recorded on %d pages", round, got, jobs, pages)
		}
		f.check(f.usage.ShrinkTo(t.Context(), 0))
		if got, pages := len(recorded()), f.usage.Pages(); got != 0 || pages != 1 {
			t.Errorf("%d jobs and %d pages are left", got, pages)
		}
	}
}

func TestCommitThatIsCutShortBetweenItsStepsLosesNothing(t *testing.T) {
	t.Parallel()
	const jobs = 200
	f := newFleet(t, jobs)
	f.read(f.tracked, f.tokens)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- f.usage.CommitSlowly(ctx, time.Hour) }()
	coffertest.Eventually(t, func() error {
		if f.usage.StoredSize() == 0 {
			return errors.New("the first step is not stored")
		}
		return nil
	})
	cancel()
	if err := <-ended; err == nil {
		t.Fatal("the commit ended before its pause did")
	}
	part := f.usage.StoredSize()

	f.check(f.usage.CommitSlowly(t.Context(), time.Millisecond))
	if whole := f.usage.StoredSize(); whole <= part {
		t.Errorf("the first step stored %d bytes, and all steps %d", part, whole)
	}
	for _, token := range f.tokens {
		path := "nomad/jobs/" + strings.TrimSuffix(token, "..")
		if got := must(f.usage.Of(t.Context(), structs.Key{Namespace: "default", Path: path})); len(got.Users) != 1 || len(got.Gaps) > 0 {
			t.Errorf("%s has %+v", path, got)
		}
	}
}

// BenchmarkTenThousandWorkloads compares the CPU time of reads over HTTP with and
// without marks, in short turns. It adds the share of a minute taken by what happens
// once in each: the commit, and every job's first marks after it.
func BenchmarkTenThousandWorkloads(b *testing.B) {
	const jobs, rounds = 10_000, 5
	f := newFleet(b, jobs)
	commit := func() { f.check(f.usage.Commit(b.Context())) }
	f.read(f.tracked, f.tokens)
	commit()
	firstSize := f.usage.StoredSize()

	var tracked, untracked, eachMinute time.Duration
	for b.Loop() {
		with, without := f.compare(f.tokens)
		eachMinute += with - without
		with, without = f.compare(slices.Repeat(f.tokens, rounds))
		tracked, untracked = tracked+with, untracked+without
		eachMinute += f.cpuTimeOf(commit)
	}
	marksShare := 1 - untracked.Seconds()/tracked.Seconds()
	minuteShare := eachMinute.Minutes() / float64(b.N)
	size := f.usage.StoredSize()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*marksShare, "%-for-marks")
	b.ReportMetric(100*minuteShare, "%-each-minute")
	b.ReportMetric(float64(size)/jobs, "stored-B/job")
	if cost := marksShare + minuteShare; cost > 0.05 {
		b.Errorf("usage costs %.1f%% of the read rate, of which %.1f%% is for marks", 100*cost, 100*marksShare)
	}
	if size > firstSize+firstSize/100 || size > usage.MaxStoredSize {
		b.Errorf("the record grew from %d to %d bytes with no new reader", firstSize, size)
	}
	if shared := must(f.usage.Of(b.Context(), structs.Key{Namespace: "default", Path: "nomad/jobs"})); len(shared.Users) != jobs || len(shared.Gaps) > 0 {
		b.Errorf("the shared variable has %d users, and the gaps %v", len(shared.Users), shared.Gaps)
	}
}
