//go:build peers

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coffer/coffer/e2e/internal/harness"
)

func TestPeerNomadCLIWorksAgainstCoffer(t *testing.T) {
	t.Parallel()
	s, home := harness.StartServer(t), t.TempDir()
	rules := `namespace "prod" { variables { path "app/*" { capabilities = ["read"] } } }`
	if err := os.WriteFile(filepath.Join(home, "reader.hcl"), []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	token := s.Token
	nomad := func(line string, code int, want string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "nomad", strings.Fields(line)...)
		cmd.Dir = home
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "NOMAD_ADDR=" + s.URL(), "NOMAD_TOKEN=" + token, "NOMAD_NAMESPACE=prod"}
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(output), want) {
			t.Fatalf("nomad %s: %v; want exit %d and %q in:\n%s", line, err, code, want, output)
		}
		return strings.TrimSpace(string(output))
	}

	nomad("namespace apply -description=live prod", 0, "prod")
	nomad("namespace status prod", 0, "live")
	nomad("var put app/db password=one", 0, `"password": "one"`)
	nomad("var put app/db password=two", 1, "Check-and-Set conflict")
	nomad("var put -force app/db password=two", 0, "two")
	nomad("var put other k=v", 0, "other")
	nomad("var list -per-page=1", 0, `"NextToken": "prod.other"`)
	nomad("var lock app/db echo held", 0, "held")
	nomad("operator root keyring rotate -now -full", 0, "active")
	nomad("acl policy apply reader reader.hcl", 0, "reader")
	reader := nomad("acl token create -policy=reader -t {{.SecretID}}", 0, "")
	nomad("var purge other", 0, "")
	nomad("var get other", 1, "Variable not found")

	token = reader
	nomad("var get -item=password app/db", 0, "two")
	nomad("var purge app/db", 1, "Permission denied")
}
