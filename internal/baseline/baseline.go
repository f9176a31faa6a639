// Package baseline holds what coffer promises its users against the listings in
// testdata, which have a line for each promise. "make compat" runs its callers.
package baseline

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite-baseline", false, "accept the promises as they now are")

// Check fails the test unless promises are the lines of the named listing.
func Check(t *testing.T, name string, promises []string) {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(source), "testdata", name)
	promises = slices.Compact(slices.Sorted(slices.Values(promises)))
	if *rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(promises, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range listed {
		if !slices.Contains(promises, line) {
			t.Errorf("BREAKS USERS, as it is gone or changed: %s", line)
		}
	}
	for _, line := range promises {
		if !slices.Contains(listed, line) {
			t.Errorf(`new; if it is to stay for good, run "make baselines": %s`, line)
		}
	}
}
