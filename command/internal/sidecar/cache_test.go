package sidecar

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

func TestCachedAnswersServeOnlyWithinTheirAge(t *testing.T) {
	saved := time.Now()
	r := recollection{answers: map[sourceKey]answer{ownKey: {Confirmed: saved}}, maxAge: time.Hour}
	for after, want := range map[time.Duration]bool{0: true, time.Hour: true, time.Hour + 1: false, -time.Second: true, -time.Hour: false} {
		if got := r.recall(ownKey, saved.Add(after)).known(); got != want {
			t.Errorf("usable after %s = %t, want %t", after, got, want)
		}
	}
}

func TestCacheStandsInOnlyForAnOutage(t *testing.T) {
	expired := structs.Errorf(api.ErrTokenExpired, "%w", structs.ErrPermissionDenied)
	for name, tc := range map[string]struct {
		err                 error
		silence             time.Duration
		wantUsed, wantErase bool
	}{
		"no answer yet": {},
		"long silence":  {silence: 2 * patience, wantUsed: true},
		"unavailable":   {err: structs.ErrUnavailable, wantUsed: true},
		"server fault":  {err: &api.Error{StatusCode: 500}, wantUsed: true},
		"denied":        {err: structs.ErrPermissionDenied, wantErase: true},
		"expired token": {err: expired},
	} {
		ss := answeredSources(t, nil)
		ss.cached = recollection{answers: map[sourceKey]answer{ownKey: {Confirmed: time.Now()}}, maxAge: time.Hour}
		s := &source{key: ownKey, started: time.Now().Add(-tc.silence), read: func() (answer, error) { return answer{}, tc.err }}
		ss.all[ownKey] = s
		ss.refresh()
		if s.answer.known() != tc.wantUsed || ss.revoked() != tc.wantErase {
			t.Errorf("%s: used = %t, erased = %t", name, s.answer.known(), ss.revoked())
		}
	}
}

func TestATokenSwappedDuringAnOutageInheritsNoCache(t *testing.T) {
	dir := t.TempDir()
	cfg := CacheConfig{File: filepath.Join(dir, "cache"), KeyFile: filepath.Join(dir, "key"), MaxAge: time.Hour}
	// run starts as "web", and ends as identity with its source in that state. It
	// reports whether the cache then opens for identity.
	run := func(identity string, fault error) bool {
		c, err := openCache(t.Context(), cfg, hclog.NewNullLogger())
		if err != nil {
			t.Fatal(err)
		}
		c.load("web")
		ss := answeredSources(t, nil)
		ss.all[ownKey] = &source{key: ownKey, answer: answer{Found: true, Confirmed: time.Now()}, err: fault}
		c.close(ss, identity)
		return c.load(identity).recall(ownKey, time.Now()).known()
	}
	if !run("web", structs.ErrUnavailable) {
		t.Error("an outage kept the cache from being written")
	}
	if run("other", structs.ErrUnavailable) {
		t.Error("one identity's values were saved for another")
	}
	if !run("other", nil) {
		t.Error("the new identity's own answers were not saved")
	}
}
