package e2e

import (
	"strings"
	"testing"

	"github.com/coffer/coffer/e2e/internal/harness"
)

func TestTheBinaryRunsWithoutAServer(t *testing.T) {
	t.Parallel()
	cli := harness.NewCLI(t)
	if out := cli.MustRun("version"); !strings.Contains(out, "coffer") {
		t.Errorf("version printed %q", out)
	}
	if got := cli.Run("no-such-command"); got.ExitCode == 0 || got.Stdout != "" || !strings.Contains(got.Stderr, "no-such-command") {
		t.Errorf("an unknown command gave %+v", got)
	}
}
