package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/internal/sealkey"
)

func TestServerWithoutSettingsIsDurableAndNeedsNoToken(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t)
	cli := harness.NewCLI(t).WithEnv("COFFER_ADDR=http://" + address)
	start := func() *harness.Process {
		server := cli.Start("server", "--http-addr", address, "--rpc-addr", "127.0.0.1:0", "--peer-addr", "127.0.0.1:0")
		server.WaitForOutput("coffer var get")
		return server
	}
	server := start()
	cli.MustRun("var", "put", "app/db", "password=planted-value")
	if second := cli.Run("server", "--http-addr", "127.0.0.1:0"); second.ExitCode != 1 || !strings.Contains(second.Stderr, "another coffer server") {
		t.Errorf("a second server gave %+v", second)
	}
	first := server.Stop()
	if first.ExitCode != 0 || !strings.Contains(first.Stderr, filepath.Join(cli.Home, ".local/state/coffer/data")) {
		t.Errorf("the server gave %+v", first)
	}
	for _, name := range []string{"seal.key", "token.json"} {
		if info, err := os.Stat(filepath.Join(cli.Home, ".config/coffer", name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}

	start()
	if got := cli.MustRun("var", "get", "--item", "password", "app/db"); got != "planted-value" {
		t.Errorf("after a restart the value is %q", got)
	}
}

func TestServerReadsItsConfigurationFile(t *testing.T) {
	t.Parallel()
	cli, address := harness.NewCLI(t), harness.FreeAddress(t)
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(cli.Home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("bad.hcl", "data_dri = \"data\"\nexpect = \"three\"\ntoken = \"x\"\n")
	if got := cli.Run("server", "--config", "bad.hcl"); !strings.Contains(got.Stderr, "line 1: data_dri is not a setting") ||
		!strings.Contains(got.Stderr, "line 2: expect must be a whole number") || !strings.Contains(got.Stderr, "line 3: token") {
		t.Errorf("a bad file gave %+v", got)
	}

	write("kms", sealkey.Generate().Encode())
	write("coffer.hcl", `
		data_dir         = "data"
		seal_key_command = ["cat", "kms"]
		http_addr        = "the flag wins"
		rpc_addr         = "127.0.0.1:0"
		peer_addr        = "127.0.0.1:0"
		log_format       = "json"
		max_stale        = "10m"
	`)
	server := cli.Start("server", "--config", "coffer.hcl", "--http-addr", address)
	server.WaitForOutput("listening")
	if got := cli.WithEnv("COFFER_ADDR=http://"+address).MustRun("acl", "bootstrap"); !strings.Contains(got, "management") {
		t.Errorf("bootstrap printed %q", got)
	}
	for line := range strings.Lines(server.Stop().Stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
}

func TestAuditChainSpansFilesAndShowsAnEdit(t *testing.T) {
	t.Parallel()
	current := filepath.Join(t.TempDir(), "audit")
	old := current + ".1"
	s := harness.StartServer(t, "--audit-file", current)
	s.CLI().MustRun("var", "put", "first", "k=v")
	if err := os.Rename(current, old); err != nil {
		t.Fatal(err)
	}
	s.Signal(syscall.SIGHUP)
	harness.Eventually(t, func() error {
		_, err := os.Stat(current)
		return err
	})
	s.CLI().MustRun("var", "put", "second", "k=v")
	s.Stop()

	verify := []string{"audit", "verify", "--seal-key-file", s.SealKeyFile, old, current}
	s.CLI().MustRun(verify...)
	text, err := os.ReadFile(current)
	if err == nil {
		err = os.WriteFile(current, []byte(strings.Replace(string(text), "second", "benign", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := s.CLI().Run(verify...); got.ExitCode == 0 || !strings.Contains(got.Stderr, "line") {
		t.Errorf("an edited line gave %+v", got)
	}
}
