package express

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coffer/coffer/internal/testpki"
)

// These tests run in memory and on synctest's clock, so load cannot upset them.

const headerTimeout, idleTimeout = 5 * time.Second, 20 * time.Second

// pipes is a listener in memory.
type pipes struct {
	t      *testing.T
	lane   *Lane
	conns  chan net.Conn
	closed chan struct{}
	// wrap makes what the lane gets of its end of a pipe.
	wrap func(net.Conn) net.Conn
}

func startInMemory(t *testing.T, handler http.HandlerFunc) *pipes {
	p := &pipes{t: t, conns: make(chan net.Conn), closed: make(chan struct{}), wrap: func(conn net.Conn) net.Conn { return conn }}
	server := newServer(handler)
	server.ReadHeaderTimeout, server.IdleTimeout = headerTimeout, idleTimeout
	p.lane = start(t, server, p).Lane
	return p
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	close(p.closed)
	return nil
}

func (*pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p *pipes) dial(pieces ...string) *client {
	near, far := net.Pipe()
	p.conns <- p.wrap(far)
	return newClient(p.t, near, pieces...)
}

func (c *client) wantEndAfter(limit time.Duration) {
	c.t.Helper()
	start := time.Now()
	if _, err := io.ReadAll(c.in); err != nil || (time.Since(start)-limit).Abs() > slack {
		c.t.Errorf("the connection ended after %s with %v; want %s", time.Since(start), err, limit)
	}
}

func (c *client) mustInLane() {
	c.t.Helper()
	if a := c.must(); !a.inLane {
		c.t.Errorf("got %+v; want it from the lane", a)
	}
}

func TestOnlySilenceTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := hold()
		p := startInMemory(t, h.serve)
		first, later := p.dial(wait), p.dial(get)
		later.mustInLane()
		later.send(wait)

		p.dial().wantEndAfter(headerTimeout)
		p.dial("GET /a HT").wantEndAfter(headerTimeout)
		idle := p.dial(get)
		idle.mustInLane()
		idle.wantEndAfter(idleTimeout)

		later.send(get) // it arrives while the one before is being answered
		close(h.release)
		first.mustInLane()
		first.send(get)
		for _, c := range []*client{first, later, later} {
			c.mustInLane()
		}
		first.wantEndAfter(idleTimeout)
	})
}

func TestSlowRequestLeavesWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startInMemory(t, echo)
		const text = "PUT /a" + host + "Content-Length: 4\r\n\r\nbody"
		want := p.dial(text).must().text
		for cut := 1; cut < len(text); cut++ {
			for pause, inLane := range map[time.Duration]bool{slack / 2: true, 2 * slack: false} {
				c := p.dial(text[:cut])
				time.Sleep(pause)
				c.send(text[cut:])
				if got := c.must(); got.text != want || got.inLane != inLane {
					t.Errorf("cut at %d for %s: got %+v", cut, pause, got)
				}
			}
		}
		if got := p.dial(strings.Split(text, "")...).must(); got.text != want || got.inLane {
			t.Errorf("byte by byte: got %+v", got)
		}
	})
}

// lateWatch holds up the watch for a hang-up, as a busy scheduler may.
type lateWatch struct{ net.Conn }

func (c lateWatch) SetReadDeadline(deadline time.Time) error {
	if time.Until(deadline) > idleTimeout {
		time.Sleep(slack)
	}
	return c.Conn.SetReadDeadline(deadline)
}

func TestIdleTimeoutOutlastsALateWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startInMemory(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(slack * 3 / 2)
			echo(w, r)
		})
		p.wrap = func(conn net.Conn) net.Conn { return lateWatch{conn} }
		c := p.dial(get)
		c.mustInLane()
		c.wantEndAfter(idleTimeout)
	})
}

func TestHandshakeHasItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, p := testpki.New(t), startInMemory(t, echo)
		config := &tls.Config{Certificates: []tls.Certificate{ca.Issue("server").Pair}, SessionTicketsDisabled: true}
		p.wrap = func(conn net.Conn) net.Conn { return tls.Server(conn, config) }
		p.dial().wantEndAfter(headerTimeout)

		secure := tls.Client(p.dial().Conn, &tls.Config{RootCAs: ca.Pool, ServerName: "127.0.0.1"})
		time.Sleep(headerTimeout - time.Second)
		if err := secure.Handshake(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(headerTimeout - time.Second)
		newClient(t, secure, get).mustInLane()
	})
}

// dialWith connects with TLS and proto, or in plain text if that is empty.
func (p *pipes) dialWith(proto string) net.Conn {
	if proto == "" {
		return p.dial().Conn
	}
	ca, protos := testpki.New(p.t), []string{proto}
	config := &tls.Config{Certificates: []tls.Certificate{ca.Issue("server").Pair}, NextProtos: protos, SessionTicketsDisabled: true}
	p.wrap = func(conn net.Conn) net.Conn { return tls.Server(conn, config) }
	return tls.Client(p.dial().Conn, &tls.Config{RootCAs: ca.Pool, ServerName: "127.0.0.1", NextProtos: protos})
}

func TestShutdownDoesNotWaitForHalfAHeader(t *testing.T) {
	for _, proto := range []string{"", "http/1.1", "h2"} {
		t.Run(cmp.Or(proto, "plain"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startInMemory(t, echo)
				c := newClient(t, p.dialWith(proto), "PRI * HT")
				go func() { _, _ = io.Copy(io.Discard, c) }() // a pipe has no buffer
				time.Sleep(2 * slack)                         // so that it has left the lane

				start := time.Now()
				p.lane.Shutdown(t.Context())
				if took := time.Since(start); took > slack {
					t.Errorf("the shutdown took %s", took)
				}
			})
		})
	}
}
