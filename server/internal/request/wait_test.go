package request_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coffer/coffer/server/internal/request"
)

// net/http recovers only the panics of its own goroutine; any other would end the server.
func TestAPanicUnderHoldReachesItsCaller(t *testing.T) {
	defer func() {
		if reason := recover(); reason != http.ErrAbortHandler { //nolint:errorlint // the very value
			t.Errorf("recovered %v", reason)
		}
	}()
	request.Hold(func(*request.Waiter) { panic(http.ErrAbortHandler) })
}

func TestABugUnderHoldSaysWhereItIs(t *testing.T) {
	defer func() {
		if reason := fmt.Sprint(recover()); !strings.Contains(reason, "out of range") || !strings.Contains(reason, "wait_test.go") {
			t.Errorf("recovered %s", reason)
		}
	}()
	request.Hold(func(*request.Waiter) { t.Log(strings.Fields("")[0]) })
}

func TestAttemptsThatAreStuckHoldUpNoOthersForLong(t *testing.T) {
	const stuck = 1000 // several times as many as run at once
	var began, ended sync.WaitGroup
	began.Add(stuck)
	for range stuck {
		ended.Go(func() {
			request.Hold(func(*request.Waiter) {
				began.Done()
				began.Wait()
			})
		})
	}
	all := make(chan struct{})
	go func() { ended.Wait(); close(all) }()
	select {
	case <-all:
	case <-time.After(time.Minute):
		t.Fatal("some attempts never began")
	}
}
