package budget

import (
	"net"
	"sync/atomic"
)

// Connections bounds those of several TCP listeners together.
type Connections struct {
	limit int64
	open  atomic.Int64
}

// NewConnections returns a budget of limit connections.
func NewConnections(limit int64) *Connections { return &Connections{limit: limit} }

// Crowded reports whether so few are left that none should stay open idle.
func (c *Connections) Crowded() bool { return c.open.Load() > c.limit-c.limit/8 }

// Limit returns a listener that closes a connection over the limit at once, so
// that its client turns to another server.
func (c *Connections) Limit(l *net.TCPListener) net.Listener { return listener{l, c} }

type listener struct {
	*net.TCPListener
	budget *Connections
}

func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		counted := &connection{TCPConn: accepted, budget: l.budget}
		if l.budget.open.Add(1) <= l.budget.limit {
			return counted, nil
		}
		_ = counted.Close() // nothing was written to it
	}
}

type connection struct {
	*net.TCPConn
	budget *Connections
	closed atomic.Bool
}

func (c *connection) Close() error {
	if !c.closed.Swap(true) {
		defer c.budget.open.Add(-1)
	}
	return c.TCPConn.Close()
}
