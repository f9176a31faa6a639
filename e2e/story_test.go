//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/coffer/coffer/e2e/internal/harness"
)

func TestDispatchedJobGetsOnlyItsOwnSecretEvenAfterACrash(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	admin := server.CLI()
	admin.WithStdin(plantedSecret).MustRun("var", "put", "nomad/jobs/report", "PASSWORD=-")
	asJob := func(args ...string) harness.CLI {
		jwt := admin.MustRun(append([]string{"workload", "register", "--out", "token"}, args...)...)
		return harness.NewCLI(t).WithEnv("COFFER_ADDR=" + server.URL()).WithToken(strings.TrimSpace(jwt))
	}
	report, other := asJob("--job", "report/dispatch-17", "--parent-job", "report"), asJob("--job", "report-admin")

	verify := func() {
		t.Helper()
		const show = `printf %s "$PASSWORD"`
		if got := report.MustRun("run", "--", "sh", "-c", show); got != plantedSecret {
			t.Errorf("the dispatched job read %q", got)
		}
		if got := other.MustRun("run", "--", "sh", "-c", show); got != "" {
			t.Errorf("another job read %q", got)
		}
		got := other.Run("run", "--path", "nomad/jobs/report", "--", "echo", "started")
		if got.ExitCode != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "denied") {
			t.Errorf("another job that asked for the secret got %+v", got)
		}
	}
	verify()
	server.Kill()
	server.Start()
	verify()
}
