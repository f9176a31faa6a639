package httpapi

import (
	"net"
	"net/http"
	"sync/atomic"
)

const maxConnections = 50000

// connections counts a server's open connections, and closes those over the limit.
type connections struct{ count atomic.Int64 }

func (c *connections) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if c.count.Add(1) > maxConnections {
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		c.count.Add(-1)
	case http.StateActive, http.StateIdle:
	}
}
