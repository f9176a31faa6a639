package command_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coffer/coffer/internal/auditfile"
	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/internal/testkit/coffertest"
	"github.com/coffer/coffer/structs"
)

const readApp = `namespace "default" { variables { path "app/*" { capabilities = ["read"] } } }`

func TestPoliciesRolesAndTokens(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	u.seed("app/db")
	u.run("acl", "policy", "apply", "-description", "red\x1b[31m", "app", u.file("app.hcl", "\ufeff"+readApp+"\r\n"))
	u.piping("").run("acl", "policy", "apply", "nothing", "-")
	u.piping(`namespace "default" { variable {} }`).fail("acl", "policy", "apply", "typo", "-").says("variable")
	u.run("acl", "policy", "info", "app").shows(`path "app/*"`, `red\x1b[31m`)
	u.run("acl", "policy", "list").shows("app", "nothing").hides("\x1b", "typo")

	u.run("acl", "role", "create", "-name", "dev", "-policy", "nothing")
	u.run("acl", "role", "update", "-policy", "app", "dev").shows("nothing", "app")
	u.run("acl", "role", "list").shows("dev")
	role := decoded[structs.Role](u.run("acl", "role", "info", "-by-name", "-json", "dev"))
	token := decoded[structs.Token](u.run("acl", "token", "create", "-json", "-name=ci", "-ttl=1h", "-role-name=dev", "-policy=later").says(`no policy "later"`))
	ci := u.with("COFFER_TOKEN=" + token.SecretID)
	ci.run("var", "get", "app/db")
	ci.run("whoami").shows(token.AccessorID, "app").hides(token.SecretID, "never")
	ci.run("acl", "token", "self", "--out", "token").prints(token.SecretID + "\n")
	ci.run("acl", "policy", "self").shows("app")
	ci.run("acl", "explain", "--path", "app/db").shows("Allowed", `path "app/*"`)
	ci.fail("acl", "token", "list").says("denied", "coffer acl explain")
	u.run("acl", "explain", "--path", "app/db", "--capability", "write", "--accessor", token.AccessorID).shows("Denied")

	u.run("acl", "token", "update", "-name=renamed", token.AccessorID).shows("renamed", "dev", "later").hides(token.SecretID)
	u.run("acl", "token", "list").shows("renamed").hides(token.SecretID)
	u.run("acl", "token", "info", token.AccessorID).shows(token.SecretID)
	u.run("acl", "role", "update", "-no-merge", "-policy", "nothing", role.ID).hides("app")
	ci.fail("var", "get", "app/db").says("denied")

	u.run("acl", "role", "delete", "dev")
	u.fail("acl", "role", "info", role.ID).says("not found")
	u.run("acl", "policy", "delete", "app").says("Deleted")
	u.run("acl", "policy", "delete", "app").says("There is no policy")
	u.run("acl", "token", "delete", token.AccessorID)
	ci.fail("whoami").says("denied", "revoked")
	u.fail("acl", "bootstrap").says("already")
}

func TestWorkloads(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	u.seed("nomad/jobs/report", "nomad/jobs/web", "app/db")
	file := filepath.Join(u.home, "report.jwt")
	workload := decoded[structs.WorkloadToken](u.run("workload", "register", "--job", "report/dispatch-1", "--parent-job", "report", "--write-token", file, "--out", "json").hides("eyJ"))
	job := u.with("COFFER_TOKEN=", "COFFER_TOKEN_FILE="+file)
	job.run("var", "get", "nomad/jobs/report")
	job.fail("var", "get", "nomad/jobs/web").says("denied")
	job.run("whoami").shows("workload", "nomad/jobs/report")
	u.run("acl", "explain", "--path", "nomad/jobs/report", "--for-token-file", file).shows("Allowed", "own path")

	u.piping(readApp).run("acl", "policy", "apply", "--job", "report", "app", "-").says("attached to job report in default")
	job.run("var", "get", "app/db")
	u.piping(readApp).run("acl", "policy", "apply", "--detach", "app", "-").hides("attached")
	u.run("acl", "explain", "--path", "app/db", "--workload", workload.ID).shows("Denied")

	u.fail("workload", "register", "--job", "web", "--write-token", filepath.Join(u.home, "no", "such", "dir"))
	u.run("workload", "list").shows(workload.ID, "report/dispatch-1").hides("web")
	u.run("workload", "stop", workload.ID)
	job.fail("var", "get", "nomad/jobs/report").says("denied")
}

func TestNamespaces(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	u.run("namespace", "apply", u.file("prod.hcl", "name = \"prod\"\ndescription = \"Live\"\nhistory_versions = 3\nmeta {\n  owner = \"platform\"\n}\n"))
	u.run("namespace", "apply", "--quota", "4KiB", "prod")
	u.run("namespace", "status", "prod").shows("Live", "Versions kept = 3", "4 KiB", "owner = platform")
	u.piping(strings.Replace(u.run("namespace", "inspect", "prod").stdout, `"prod"`, `"twin"`, 1)).run("namespace", "apply", "-json", "-")
	u.run("namespace", "status", "twin").shows("Live", "Versions kept = 3", "4 KiB")
	u.fail("namespace", "apply", u.file("typo.hcl", "name = \"x\"\nqouta = 1\n")).says("line 2", "qouta")

	prod := u.with("COFFER_NAMESPACE=prod")
	prod.fail("var", "put", "a", "k="+strings.Repeat("x", 5000)).says("quota")
	prod.seed("a")
	u.fail("namespace", "delete", "prod").says("variable")
	u.run("namespace", "delete", "twin")
	u.run("namespace", "list").shows("default", "prod").hides("twin")
}

func TestKeyring(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	u.seed("a")
	first := decoded[[]structs.RootKey](u.run("operator", "keyring", "list", "--out", "json"))[0]
	planned := decoded[structs.RootKey](u.run("operator", "keyring", "rotate", "-prepublish=1h", "--out", "json"))
	u.run("operator", "keyring", "list").shows("prepublished", planned.KeyID)
	u.run("operator", "keyring", "remove", planned.KeyID)
	u.run("operator", "keyring", "rotate").shows("active").hides(first.KeyID)
	u.fail("operator", "keyring", "remove", first.KeyID)
	u.run("operator", "keyring", "rotate", "--full")
	u.wantItems("a", structs.Items{"from": "a"})
}

func TestAuditVerify(t *testing.T) {
	t.Parallel()
	u, key := newUser(t), sealkey.Generate()
	var log strings.Builder
	var chain auditfile.Chain
	if err := chain.Append(&log, key, "node-1", time.Now(), auditfile.Encode(auditfile.Event{Path: "a"}, auditfile.Event{Path: "b"}, auditfile.Event{Path: "c"})); err != nil {
		t.Fatal(err)
	}
	intact, keyFile := u.file("audit.log", log.String()), u.file("seal.key", key.Encode())
	u.run("audit", "verify", intact, "--seal-key-file", keyFile).shows("intact", "Last sequence number  = 3")
	u.fail("audit", "verify", intact).says("--seal-key-file")
	u.with("COFFER_SEAL_KEY="+sealkey.Generate().Encode()).fail("audit", "verify", intact).says("key")

	u = u.with("COFFER_SEAL_KEY=" + key.Encode())
	u.fail("audit", "verify", u.file("edited.log", strings.Replace(log.String(), `"b"`, `"x"`, 1))).says("edited.log: line 2")
	removed := slices.Delete(slices.Collect(strings.Lines(log.String())), 1, 2)
	u.fail("audit", "verify", u.file("removed.log", strings.Join(removed, ""))).says("line 2")
	u.fail("audit", "verify", os.DevNull).says("no audit records")
}

func TestBootstrapFromAfarNeedsTheSealKey(t *testing.T) {
	t.Parallel()
	server := coffertest.NewDurable(t)
	server.Stop()
	server.Config.DataDir, server.Config.InitialToken = t.TempDir(), ""
	server.Start()
	server.AwaitHealthy()
	// A proxy's forwarding header makes a caller remote.
	u := newUser(t)
	u.server = server
	u = u.intercepting(func(int64, http.ResponseWriter) bool { return false })

	const secret = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
	u.fail("acl", "bootstrap").says("--seal-key-file").hides("COFFER_TOKEN")
	u.with("COFFER_SEAL_KEY="+sealkey.Generate().Encode()).fail("acl", "bootstrap").says("--seal-key-file")
	u.piping(secret+"\n").run("acl", "bootstrap", "--seal-key-file", u.file("seal.key", server.Config.SealKey), "--out", "token", "-").prints(secret + "\n")
	u.with("COFFER_TOKEN=" + secret).run("whoami").shows("management")
}
