//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/e2e/internal/harness"
	"github.com/coffer/coffer/structs"
)

const (
	// webPath is the variable of the job that a [workplace] hosts.
	webPath = "nomad/jobs/web"
	// plantedSecret must never show in what a sidecar prints or caches.
	plantedSecret = "planted-7c1d-secret"
)

// A workplace is a machine on which job "web" runs with its JWT in a file.
type workplace struct {
	testing.TB
	harness.CLI
	server   *harness.Server
	admin    *api.Client
	workload structs.WorkloadToken
}

// newWorkplace starts a server of its own, and stores items for the job.
func newWorkplace(t *testing.T, items structs.Items) *workplace {
	t.Parallel()
	return workplaceAt(t, harness.StartServer(t), items)
}

func workplaceAt(t testing.TB, server *harness.Server, items structs.Items) *workplace {
	cli := harness.NewCLI(t).WithEnv("COFFER_ADDR="+server.URL(), "COFFER_TOKEN_FILE=token")
	w := &workplace{TB: t, CLI: cli, server: server, admin: server.Client()}
	w.register(structs.WorkloadSpec{Job: "web", Group: "g"})
	w.put(webPath, items)
	return w
}

func (w *workplace) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// register replaces the token file.
func (w *workplace) register(spec structs.WorkloadSpec) {
	w.Helper()
	var err error
	w.workload, err = w.admin.RegisterWorkload(w.Context(), spec)
	w.check(err)
	w.write("token", w.workload.Token)
}

func (w *workplace) put(path string, items structs.Items, binary ...string) {
	w.Helper()
	w.check(w.tryPut(path, items, binary...))
}

func (w *workplace) tryPut(path string, items structs.Items, binary ...string) error {
	_, _, err := w.admin.PutVariable(w.Context(), path, structs.Content{Items: items, Binary: binary}, api.WriteOptions{})
	return err
}

func (w *workplace) purge(path string) {
	w.Helper()
	_, err := w.admin.PurgeVariable(w.Context(), path, api.WriteOptions{})
	w.check(err)
}

// share lets the job read and list shared/* in every namespace.
func (w *workplace) share() {
	w.Helper()
	_, err := w.admin.PutPolicy(w.Context(), structs.Policy{
		Name: "shared", JobACL: &structs.JobACL{Namespace: "default", JobID: "web"},
		Rules: `namespace "*" { variables { path "shared/*" { capabilities = ["read", "list"] } } }`,
	})
	w.check(err)
}

func (w *workplace) path(name string) string { return filepath.Join(w.Home, name) }

func (w *workplace) write(name, text string) {
	w.Helper()
	w.check(os.WriteFile(w.path(name+".new"), []byte(text), 0o600))
	w.check(os.Rename(w.path(name+".new"), w.path(name)))
}

func (w *workplace) read(name string) string {
	w.Helper()
	data, err := os.ReadFile(w.path(name))
	w.check(err)
	return string(data)
}

func (w *workplace) holds(name, want string) error {
	data, err := os.ReadFile(w.path(name))
	if err == nil && string(data) != want {
		err = fmt.Errorf("%s holds %q, want %q", name, data, want)
	}
	return err
}

func (w *workplace) lacks(name string) error {
	if _, err := os.Lstat(w.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists", name)
	}
	return nil
}

func (w *workplace) await(name, want string) {
	w.Helper()
	harness.Eventually(w, func() error { return w.holds(name, want) })
}

// awaitHealth waits for a status, which only if "ok" comes with a 200.
func (w *workplace) awaitHealth(address, want string) {
	w.Helper()
	harness.Eventually(w, func() error {
		response, err := http.Get("http://" + address + "/health")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var report struct{ Status string }
		err = json.NewDecoder(response.Body).Decode(&report)
		if err == nil && (report.Status != want || (response.StatusCode == http.StatusOK) != (want == "ok")) {
			err = fmt.Errorf("health is %q with %s, want %q", report.Status, response.Status, want)
		}
		return err
	})
}

// wantRefusal checks that a sidecar failed with these words and started nothing.
func (w *workplace) wantRefusal(result harness.Result, words ...string) {
	w.Helper()
	if result.ExitCode != 1 || result.Stdout != "" {
		w.Errorf("got %+v, want a failure", result)
	}
	for _, word := range words {
		if !strings.Contains(result.Stderr, word) {
			w.Errorf("no %q in: %s", word, result.Stderr)
		}
	}
	w.wantDiscreet(result.Stderr)
}

func (w *workplace) wantDiscreet(output string) {
	w.Helper()
	if strings.Contains(output, plantedSecret) || strings.Contains(output, w.workload.Token) {
		w.Errorf("a value or the token shows in: %s", output)
	}
}

func (w *workplace) wantOutput(got, want string) {
	w.Helper()
	if got != want {
		w.Errorf("output = %q, want %q", got, want)
	}
}
