//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync/atomic"

	"github.com/coffer/coffer/internal/testkit/process"
)

// bareName is a net/http server that checks and stores nothing. It shows what
// the machine, the generator and HTTP cost by themselves.
const bareName = "bare net/http"

// serveBare takes its certificate and key from the environment.
func serveBare(address string) error {
	certificate, err := tls.X509KeyPair([]byte(os.Getenv("CERT")), []byte(os.Getenv("KEY")))
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return err
	}
	var next atomic.Pointer[bareWrite]
	next.Store(&bareWrite{done: make(chan struct{})})
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodPut:
			write := next.Swap(&bareWrite{done: make(chan struct{})})
			write.body, _ = io.ReadAll(r.Body) // the generator checks the replies
			close(write.done)
			_, _ = w.Write(write.body)
		case r.URL.RawQuery != "":
			write := next.Load()
			<-write.done
			_, _ = w.Write(write.body)
		default:
			_, _ = io.WriteString(w, strings.Replace(items, slot, path.Base(r.URL.Path), 1))
		}
	}))
}

// A bareWrite is handed to all who wait for it, and forgotten.
type bareWrite struct {
	done chan struct{}
	body []byte
}

func startBare(ctx context.Context, setup setup) (*system, error) {
	addresses, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "-serve-bare", addresses[0])
	cmd.Env = []string{"CERT=" + setup.tls.Cert, "KEY=" + setup.tls.Key}
	server, err := process.Start(cmd)
	if err != nil {
		return nil, err
	}
	s := &system{
		name: bareName, nodes: setup.endpoints(addresses), read: newCall("GET", "/v1/var/bench/"+slot, "none", "", ownValue),
		processes: func() []*process.Process { return []*process.Process{server} },
		fill:      func(context.Context, int) error { return nil },
		close:     func() error { server.Kill(); return nil },
	}
	return s, server.Await(ctx, func(context.Context) error {
		_, err := once(s.nodes[0], s.read, 0)
		return err
	})
}
