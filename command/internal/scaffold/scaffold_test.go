package scaffold_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coffer/coffer/command/internal/scaffold"
)

const checkout = "../../.."

func TestNewPackPassesItsTestsOffline(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "with space", "log")
	if name, err := scaffold.Write(dir, scaffold.SDK{Dir: checkout}); err != nil || name != "log" {
		t.Fatalf("got %q, %v", name, err)
	}
	test := exec.CommandContext(t.Context(), "go", "test", "-v", "-vet=off")
	test.Dir, test.Env = dir, append(os.Environ(), "GOPROXY=off", "GOFLAGS=-mod=readonly", "GOWORK=off")
	if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Fatalf("%v\n%s", err, output)
	}
	if _, err := scaffold.Write(dir, scaffold.SDK{}); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("writing over it: %v", err)
	}
}

func TestOnlyAReleaseIsRequired(t *testing.T) {
	for version, want := range map[string]bool{"v1.2.3": true, "devel": false, "v1.2.3+dirty": false, "v0.0.0-20260101000000-0123456789ab": false} {
		dir := filepath.Join(t.TempDir(), "rules")
		if _, err := scaffold.Write(dir, scaffold.SDK{Version: version}); err != nil {
			t.Fatal(err)
		}
		if mod, err := os.ReadFile(filepath.Join(dir, "go.mod")); err != nil || strings.Contains(string(mod), "require") != want {
			t.Errorf("%s: %v\n%s", version, err, mod)
		}
	}
}

func TestAMistakeWritesNothing(t *testing.T) {
	for want, test := range map[string]struct{ name, sdk string }{
		"named after its directory": {"my_rules", checkout},
		"not a checkout":            {"rules", "."},
	} {
		dir := filepath.Join(t.TempDir(), test.name)
		if _, err := scaffold.Write(dir, scaffold.SDK{Dir: test.sdk}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was created", dir)
		}
	}
}
