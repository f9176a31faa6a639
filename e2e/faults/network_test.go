//go:build faults

package faults

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// path is one direction between two servers.
type path struct{ from, to int }

// network stands between the servers: each advertises a proxy as its peer address.
type network struct {
	mu      sync.Mutex
	changed *sync.Cond
	pids    []int
	// held paths deliver nothing until they are healed, and then deliver it late.
	held map[path]bool
	// refused paths hang up on connections, those that are open included.
	refused map[path]bool
	open    map[net.Conn]path
}

func newNetwork(t *testing.T, servers int) *network {
	n := &network{pids: make([]int, servers), held: map[path]bool{}, refused: map[path]bool{}, open: map[net.Conn]path{}}
	n.changed = sync.NewCond(&n.mu)
	t.Cleanup(n.heal)
	return n
}

func (n *network) change(apply func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	apply()
	for conn, p := range n.open {
		if n.refused[p] {
			_ = conn.Close()
		}
	}
	n.changed.Broadcast()
}

func (n *network) hold(from, to int)       { n.change(func() { n.held[path{from, to}] = true }) }
func (n *network) refuse(from, to int)     { n.change(func() { n.refused[path{from, to}] = true }) }
func (n *network) started(server, pid int) { n.change(func() { n.pids[server] = pid }) }

func (n *network) heal() {
	n.change(func() {
		clear(n.held)
		clear(n.refused)
	})
}

// proxy returns an address that leads to a server.
func (n *network) proxy(t *testing.T, server int, target string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp4", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go n.carry(conn, server, target)
		}
	}()
	return listener.Addr().String()
}

func (n *network) carry(caller net.Conn, server int, target string) {
	defer func() { _ = caller.Close() }()
	p := path{from: n.dialer(caller), to: server}
	if p.from < 0 {
		return
	}
	callee, err := net.Dial("tcp", target) // loopback answers at once
	if err != nil {
		return
	}
	n.change(func() { n.open[caller] = p })
	defer n.change(func() { delete(n.open, caller) })
	go n.pump(caller, callee, path{p.to, p.from})
	n.pump(callee, caller, p)
}

func (n *network) pump(to, from net.Conn, p path) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		size, err := from.Read(buffer)
		n.mu.Lock()
		for n.held[p] {
			n.changed.Wait()
		}
		n.mu.Unlock()
		if err != nil {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}

// dialer returns the server at the other end of conn, or -1. Their traffic is
// encrypted and all comes from loopback, so it looks for the one that owns the socket.
func (n *network) dialer(conn net.Conn) int {
	port := func(address net.Addr) string {
		return fmt.Sprintf(":%04X", netip.MustParseAddrPort(address.String()).Port())
	}
	from, to := port(conn.RemoteAddr()), port(conn.LocalAddr())
	table, _ := os.ReadFile("/proc/net/tcp")
	var socket string
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > 9 && strings.HasSuffix(f[1], from) && strings.HasSuffix(f[2], to) {
			socket = "socket:[" + f[9] + "]"
		}
	}
	n.mu.Lock()
	pids := slices.Clone(n.pids)
	n.mu.Unlock()
	return slices.IndexFunc(pids, func(pid int) bool {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		return slices.ContainsFunc(files, func(file string) bool {
			target, err := os.Readlink(file)
			return err == nil && target == socket
		})
	})
}
