package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/coffer/coffer/e2e/internal/harness"
)

// tlsDir is a directory that "coffer agent" fills with a certificate.
type tlsDir string

// config reads one generation of the files, as a program does when it reloads.
func (d tlsDir) config() (*tls.Config, error) {
	dir, err := filepath.EvalSymlinks(filepath.Join(string(d), "..data"))
	if err != nil {
		return nil, err
	}
	pair, pairErr := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	bundle, bundleErr := os.ReadFile(filepath.Join(dir, "ca.crt"))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(bundle)
	return &tls.Config{
		Certificates: []tls.Certificate{pair}, RootCAs: trusted, ClientCAs: trusted,
		ClientAuth: tls.RequireAndVerifyClientCert, ServerName: "server.svc", SessionTicketsDisabled: true,
	}, errors.Join(pairErr, bundleErr)
}

// shakeHands returns the issuer of the leaf that each end verified.
func shakeHands(listener net.Listener, server, client tlsDir) (issuers [2]string, _ error) {
	end := func(dir tlsDir, connect func() (net.Conn, error), secure func(net.Conn, *tls.Config) *tls.Conn, issuer *string) error {
		plain, err := connect()
		if err != nil {
			return err
		}
		defer plain.Close()
		config, err := dir.config()
		if err != nil {
			return err
		}
		conn := secure(plain, config)
		if err := errors.Join(conn.SetDeadline(time.Now().Add(time.Minute)), conn.Handshake()); err != nil {
			return err
		}
		*issuer = conn.ConnectionState().VerifiedChains[0][1].Subject.CommonName
		return nil
	}
	served := make(chan error, 1)
	go func() { served <- end(server, listener.Accept, tls.Server, &issuers[0]) }()
	err := end(client, func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }, tls.Client, &issuers[1])
	err = errors.Join(err, <-served)
	return issuers, err
}

func TestNoHandshakeFailsThroughThreeRolloversAndALeaderKill(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	admin := cluster.CLI()
	admin.MustRun("signer", "apply", "mesh", "--allow-name", "*.svc", "--validity", "20s", "--refresh", "9s")
	feed := func(job, refresh string) tlsDir {
		admin.MustRun("cert", "create", "nomad/jobs/"+job, "--signer", "mesh", "--name", job+".svc", "--usage", job, "--validity", "15s", "--refresh", refresh)
		admin.MustRun("workload", "register", "--job", job, "--write-token", job+".jwt")
		dir := tlsDir(filepath.Join(admin.Home, job))
		admin.Start("agent", "--token-file", job+".jwt", "--dir", string(dir))
		harness.Eventually(t, func() error { _, err := dir.config(); return err })
		return dir
	}
	server, client := feed("server", "3s"), feed("client", "4s")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()

	seen := [2]map[string]bool{{}, {}}
	rollovers := func() int { return min(len(seen[0]), len(seen[1])) - 1 }
	killed, handshakes := false, 0
	for deadline, pace := time.Now().Add(2*time.Minute), time.Tick(10*time.Millisecond); rollovers() < 3; <-pace {
		issuers, err := shakeHands(listener, server, client)
		if handshakes++; err != nil || time.Now().After(deadline) {
			t.Fatalf("handshake %d, after %d rollovers: %v", handshakes, rollovers(), errors.Join(err, fmt.Errorf("issuers so far: %v", seen)))
		}
		seen[0][issuers[0]], seen[1][issuers[1]] = true, true
		if !killed && len(seen[0])+len(seen[1]) > 4 { // in the midst of the second rollover
			cluster.Leader().Kill()
			killed = true
		}
	}
	t.Logf("%d handshakes", handshakes)
}
