// Package express is a faster lane in front of an [http.Server], for small and
// plain HTTP/1.1 requests.
//
// For each request net/http starts and stops a goroutine that watches for a
// hang-up, moves five deadlines, and allocates a request afresh. That costs more
// than reading a secret. The lane calls the same handlers without it.
//
// It refuses nothing and knows no corner of the protocol. At the first request
// that is unusual in any way, the server gets the connection for good, with the
// request unread.
//
// Handlers can tell in three ways: over HTTP/1.1 a request's TLS field is always
// nil, and in the lane its context ends only with the connection, and it must
// not be kept once it is answered.
package express

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// Config describes a lane.
type Config struct {
	// Server has the handler, and takes what the lane does not. It must have an
	// ErrorLog and all of its timeouts, which hold in the lane too. Its ConnState
	// hears only of the start and the end of a connection's stay there, and must
	// be set before [New].
	Server *http.Server
	// Takes chooses the requests whose reply may be gathered in memory, and whose
	// handler needs no more than a plain [http.ResponseWriter]. The header is sent
	// as that handler leaves it: it must give a body its Content-Type, and set no
	// Connection, Date, Transfer-Encoding or 1xx status.
	Takes func(*http.Request) bool
	// ReplyTimeout is how long a client may take to receive a reply.
	ReplyTimeout time.Duration
}

// Lane serves connections, and passes some on to its server.
type Lane struct {
	Config
	passed chan accepted
	// busy is held for reading by each connection, until it has left the lane.
	busy sync.RWMutex
	// report is the ConnState that the server came with.
	report func(net.Conn, http.ConnState)
	// unheard has the server's connections from which it has yet to read a request,
	// each with the func that keeps a shutdown from closing it.
	unheard sync.Map

	// The first ends when a shutdown begins, the second when it is over.
	open, alive  context.Context // the lane's lifetime
	close, abort context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

// New returns a lane that serves nothing yet.
func New(cfg Config) *Lane {
	l := &Lane{Config: cfg, passed: make(chan accepted), report: cfg.Server.ConnState}
	if l.report == nil {
		l.report = func(net.Conn, http.ConnState) {}
	}
	l.Server.ConnState = l.track
	l.alive, l.abort = context.WithCancel(context.Background())
	l.open, l.close = context.WithCancel(l.alive)
	return l
}

// Serve is like [http.Server.Serve], but may be called only once. For TLS, give
// it a listener from [crypto/tls.NewListener].
func (l *Lane) Serve(listener net.Listener) error {
	go l.accept(listener)
	return l.Server.Serve(exit{listener, l})
}

func (l *Lane) accept(listener net.Listener) {
	for {
		raw, err := listener.Accept()
		if err == nil {
			go l.serve(raw)
		} else if !l.pass(accepted{err: err}) { // the server backs off, or gives up
			return
		}
	}
}

// pass reports whether the server took a.
func (l *Lane) pass(a accepted) bool {
	select {
	case l.passed <- a:
		return true
	case <-l.open.Done():
		return false
	}
}

// track is the server's ConnState. Left to itself, a server that is shutting down
// waits seconds for the first header of a connection, which it would not answer.
func (l *Lane) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		l.unheard.Store(conn, context.AfterFunc(l.open, func() { _ = conn.Close() }))
	} else if spare, ok := l.unheard.LoadAndDelete(conn); ok {
		spare.(func() bool)()
	}
	l.report(conn, state)
}

// Shutdown closes the listener and the connections that have no request, and lets
// requests finish. When ctx ends, it cuts off those that have not.
func (l *Lane) Shutdown(ctx context.Context) {
	if l.Server.Shutdown(ctx) != nil {
		_ = l.Server.Close() // its listener is closed already
	}
	l.close()
	go func() {
		l.busy.Lock()
		defer l.busy.Unlock()
		l.abort()
	}()
	defer context.AfterFunc(ctx, l.abort)()
	<-l.alive.Done()
}

// exit is the server's listener: it yields the connections that leave the lane.
type exit struct {
	net.Listener
	lane *Lane
}

func (e exit) Accept() (net.Conn, error) {
	select {
	case a := <-e.lane.passed:
		return a.conn, a.err
	case <-e.lane.open.Done():
		return nil, net.ErrClosed
	}
}

func (e exit) Close() error {
	e.lane.close()
	return e.Listener.Close()
}

// rewound is a connection whose first bytes have been read already.
type rewound struct {
	net.Conn
	unread []byte
}

func (r *rewound) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// CloseWrite lets the server's refusal reach a client that is still sending.
func (r *rewound) CloseWrite() error {
	if conn, ok := r.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
