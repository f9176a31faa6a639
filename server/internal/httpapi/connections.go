package httpapi

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

const maxConnections = 50000

// connections follows a server's open connections.
type connections struct {
	count  atomic.Int64
	silent sync.Map // those that have not sent a request yet
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		c.silent.Store(conn, nil)
		if c.count.Add(1) > maxConnections {
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		c.count.Add(-1)
		c.silent.Delete(conn)
	case http.StateActive:
		c.silent.Delete(conn)
	case http.StateIdle:
	}
}

// closeSilent spares a shutdown the wait for connections that clients opened in
// advance.
func (c *connections) closeSilent() {
	for conn := range c.silent.Range {
		_ = conn.(net.Conn).Close()
	}
}
