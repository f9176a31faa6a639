package express

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// slack is how late the lane may be: in moving a deadline, in starting to
	// watch for a hang-up, and in passing on a request that is slow to arrive.
	slack = 100 * time.Millisecond
	// maxPieces is how many reads a request may take. Some clients send the body
	// apart, and TLS begins with small records.
	maxPieces = 4
)

// conn is a connection while it is in the lane.
type conn struct {
	net.Conn
	lane   *Lane
	remote string
	// ctx is that of every request. It ends with the connection.
	ctx    context.Context
	hangUp context.CancelFunc
	// claimed is set by a request, or by a shutdown that finds none.
	claimed atomic.Bool

	buffer   [maxRequestSize]byte
	received int
	parser   *parser
	reply    reply
	renewed  time.Time // when the deadlines were last moved

	// If a request is slow, a timer starts the next read while it still runs.
	watch    *time.Timer
	watching bool
	watched  chan error // gets the outcome of moving the deadline, then that of the read
}

func (l *Lane) serve(raw net.Conn) {
	l.busy.RLock()
	defer l.busy.RUnlock()
	c := &conn{Conn: raw, lane: l, remote: raw.RemoteAddr().String(), watched: make(chan error, 2)}
	c.ctx, c.hangUp = context.WithCancel(l.alive)
	defer c.hangUp()
	c.parser = newParser(c.ctx, c.remote)

	l.report(raw, http.StateNew)
	rest := c.stay()
	l.report(raw, http.StateClosed)
	if rest == nil || rest.SetDeadline(time.Time{}) != nil || !l.pass(accepted{conn: rest}) {
		_ = raw.Close()
	}
}

// stay answers requests for as long as it can. It returns the connection as the
// server is to have it, or nil if it is at its end.
func (c *conn) stay() net.Conn {
	defer context.AfterFunc(c.lane.alive, func() { _ = c.Close() })()
	defer context.AfterFunc(c.lane.open, c.closeIfIdle)()
	defer c.survivePanic()

	_ = c.SetDeadline(time.Now().Add(c.lane.Server.ReadHeaderTimeout)) // a failure shows in the read
	if secure, ok := c.Conn.(*tls.Conn); ok {
		// The server meets the same failure, and knows what to say.
		if secure.Handshake() != nil || secure.ConnectionState().NegotiatedProtocol == "h2" {
			return secure
		}
		_ = c.SetDeadline(time.Now().Add(c.lane.Server.ReadHeaderTimeout))
	}
	for c.lane.open.Err() == nil && c.awaitRequest() == nil && c.claimed.CompareAndSwap(false, true) {
		request := c.readRequest()
		if request == nil {
			return &rewound{c.Conn, bytes.Clone(c.buffer[:c.received])}
		}
		if c.answer(request) != nil {
			break
		}
		c.claimed.Store(false)
	}
	return nil
}

func (c *conn) closeIfIdle() {
	if c.claimed.CompareAndSwap(false, true) {
		_ = c.Close()
	}
}

func (c *conn) survivePanic() {
	if cause := recover(); cause != nil {
		c.lane.Server.ErrorLog.Printf("panic serving %s: %v\n%s", c.remote, cause, debug.Stack())
	}
}

// awaitRequest waits for the first bytes of the next request.
func (c *conn) awaitRequest() error {
	if c.watching {
		c.watching = false
		return <-c.watched
	}
	return c.receive()
}

func (c *conn) receive() error {
	n, err := io.ReadAtLeast(c.Conn, c.buffer[c.received:], 1)
	c.received += n
	return err
}

// readRequest returns the request that has begun to arrive, or nil if it is for the server.
func (c *conn) readRequest() *http.Request {
	for pieces := 1; ; pieces++ {
		request, incomplete := c.parser.parse(c.buffer[:c.received])
		if request != nil && c.lane.Takes(request) {
			c.received = 0
			return request
		}
		if !incomplete || pieces == maxPieces || c.received == len(c.buffer) {
			return nil
		}
		c.renewed = time.Time{}
		if c.SetReadDeadline(time.Now().Add(slack)) != nil || c.receive() != nil {
			return nil
		}
	}
}

func (c *conn) answer(request *http.Request) error {
	if c.watch == nil {
		c.watch = time.AfterFunc(slack, c.watchForHangUp)
	} else {
		c.watch.Reset(slack)
	}
	c.lane.Server.Handler.ServeHTTP(&c.reply, request)
	if c.watching = !c.watch.Stop(); c.watching {
		<-c.watched // or the watch's long deadline could replace the one below
	}

	now := time.Now()
	if now.Sub(c.renewed) >= slack {
		c.renewed = now
		if err := errors.Join(c.SetReadDeadline(now.Add(c.lane.Server.IdleTimeout)), c.SetWriteDeadline(now.Add(c.lane.ReplyTimeout))); err != nil {
			return err
		}
	}
	return c.reply.send(c.Conn, now, c.lane.open.Err() != nil)
}

// watchForHangUp is the next read, begun early. So unlike net/http's, it need
// not be interrupted when the request is answered.
func (c *conn) watchForHangUp() {
	c.watched <- c.SetReadDeadline(time.Now().Add(c.lane.Server.WriteTimeout)) // no handler is worth waiting for longer
	err := c.receive()
	if err != nil {
		c.hangUp()
	}
	c.watched <- err
}
