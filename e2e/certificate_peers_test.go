//go:build peers

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/coffer/coffer/e2e/internal/harness"
)

func TestPeerOpenSSLVerifiesWhatIsIssued(t *testing.T) {
	t.Parallel()
	admin := harness.StartServer(t).CLI()
	admin.MustRun("signer", "apply", "mesh", "--allow-name", "*")
	// The second CA is there so that OpenSSL has to pick the right one.
	admin.MustRun("signer", "rotate", "mesh")
	for path, flags := range map[string]string{
		"peer":   "--usage peer --name web.svc --name *.web.svc --name 10.0.0.1 --name fd00::1 --name spiffe://corp/web",
		"client": "--usage client --name spiffe://corp/" + strings.Repeat("long", 20), // too long for a subject
	} {
		admin.MustRun(append([]string{"cert", "create", path, "--signer", "mesh"}, strings.Fields(flags)...)...)
		admin.MustRun("agent", "--once", "--path", path, "--dir", path)
	}
	for _, c := range []struct{ dir, flags, want string }{
		{"peer", "-purpose sslserver -verify_hostname web.svc -verify_ip 10.0.0.1", "tls.crt: OK"},
		{"peer", "-purpose sslclient -verify_hostname a.web.svc -verify_ip fd00::1", "tls.crt: OK"},
		{"peer", "-verify_hostname db.svc", "hostname mismatch"},
		{"client", "-purpose sslclient", "tls.crt: OK"},
		{"client", "-purpose sslserver", "certificate purpose"},
	} {
		verify := exec.Command("openssl", strings.Fields("verify -x509_strict -check_ss_sig -CAfile ca.crt "+c.flags+" tls.crt")...)
		verify.Dir = admin.Home + "/" + c.dir
		if out, err := verify.CombinedOutput(); !strings.Contains(string(out), c.want) {
			t.Errorf("openssl verify %s in %s: %v; want %q in:\n%s", c.flags, c.dir, err, c.want, out)
		}
	}
}
