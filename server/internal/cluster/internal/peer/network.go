package peer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/structs"
)

const (
	protocol         = 1
	handshakeTimeout = 5 * time.Second
	maxHandshakes    = 256
	maxMessage       = 64 << 10
	redialPause      = 20 * time.Millisecond
)

// Lane is what a connection is for. Heartbeats must not queue behind entries.
type Lane string

// The lanes.
const (
	Control Lane = "control" // small calls
	Bulk    Lane = "bulk"    // entries and commands
	Stream  Lane = "stream"  // raw bytes instead of calls
	Guest   Lane = "guest"   // calls from a server that is in no cluster yet
)

// Hello opens every connection, inside TLS.
type Hello struct {
	Protocol int
	Lane     Lane
	Cluster  string
	From, To string // node IDs; a guest names no To
}

// Securer authenticates and encrypts a connection. Its errors say why a peer is refused.
type Securer interface {
	Client(ctx context.Context, conn net.Conn) (net.Conn, error)
	Server(ctx context.Context, conn net.Conn) (net.Conn, error)
}

// Config describes a [Network].
type Config struct {
	Securer   Securer
	NodeID    string
	ClusterID func() string
	Logger    hclog.Logger

	// Handle gets each request. Its link reads nothing more until it returns.
	Handle func(Request)
	// HandleStream serves a connection of the Stream lane.
	HandleStream func(ctx context.Context, conn net.Conn) error
	// Lost is told when a node no longer has a Control link to this one.
	Lost func(nodeID string)
}

// Network is one node's connections.
type Network struct {
	cfg     Config
	ctx     context.Context // the network's lifetime
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	era     context.Context // every connection ends with the era it began in
	endEra  context.CancelFunc
	dials   map[route]*dial
	inbound map[string]int // Control links by node ID
}

type route struct {
	id, address string
	lane        Lane
}

type dial struct {
	done chan struct{}
	link *Link
	err  error
}

// New returns a network that can dial. [Network.Serve] makes it listen.
func New(cfg Config) *Network {
	n := &Network{cfg: cfg, dials: map[route]*dial{}, inbound: map[string]int{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.era, n.endEra = context.WithCancel(n.ctx)
	return n
}

// Reconnect closes every connection, so that each needs a new handshake.
func (n *Network) Reconnect() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.endEra()
	n.era, n.endEra = context.WithCancel(n.ctx)
	clear(n.dials)
}

// Close closes the listener and every connection, and waits for their handlers.
func (n *Network) Close() {
	n.mu.Lock()
	n.stop()
	n.mu.Unlock()
	n.running.Wait()
}

// Hears reports whether a node has a Control link to this one.
func (n *Network) Hears(nodeID string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.inbound[nodeID] > 0
}

func (n *Network) currentEra() context.Context {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.era
}

// Link returns the shared link to a node, dialing if there is none.
func (n *Network) Link(ctx context.Context, id, address string, lane Lane) (*Link, error) {
	d := n.dialOnce(route{id, address, lane})
	select {
	case <-d.done:
		return d.link, d.err
	case <-ctx.Done():
		return nil, structs.Errorf(structs.ErrUnavailable, "connect to %s: %v", address, context.Cause(ctx))
	}
}

// Send is [Link.Send] on the shared link to a node. It does
// not block: while the link is being dialed, the call fails.
func (n *Network) Send(done chan<- Result, id, address string, lane Lane, kind Kind, parts ...[]byte) {
	d := n.dialOnce(route{id, address, lane})
	select {
	case <-d.done:
		if d.err == nil {
			d.link.Send(done, kind, parts...)
			return
		}
	default:
	}
	done <- Result{Err: errNotConnected}
}

var errNotConnected = structs.Errorf(structs.ErrUnavailable, "not connected")

func (n *Network) dialOnce(to route) *dial {
	n.mu.Lock()
	defer n.mu.Unlock()
	if d := n.dials[to]; d != nil {
		return d
	}
	d, era := &dial{done: make(chan struct{})}, n.era
	if n.ctx.Err() != nil {
		d.err = errNotConnected
		close(d.done)
		return d
	}
	n.dials[to] = d
	n.running.Go(func() { n.keep(era, to, d) })
	return d
}

// keep dials, and forgets the link when it has ended.
func (n *Network) keep(era context.Context, to route, d *dial) {
	conn, err := n.Dial(era, to.id, to.address, to.lane)
	if d.err = err; err == nil {
		d.link = newLink(era, conn, n.hello(to.id, to.lane))
	}
	close(d.done)
	if err == nil {
		d.link.run(nil)
	} else {
		time.Sleep(redialPause)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.dials[to] == d {
		delete(n.dials, to)
	}
}

// Visit makes one call as a guest, to whichever node is at address.
func (n *Network) Visit(ctx context.Context, address string, kind Kind, payload []byte) ([]byte, error) {
	conn, err := n.Dial(ctx, "", address, Guest)
	if err != nil {
		return nil, err
	}
	link := newLink(ctx, conn, n.hello("", Guest))
	var running sync.WaitGroup
	running.Go(func() { link.run(nil) })
	defer running.Wait()
	defer link.Close()
	return link.Call(ctx, kind, payload)
}

func (n *Network) hello(to string, lane Lane) Hello {
	return Hello{Protocol: protocol, Lane: lane, Cluster: n.cfg.ClusterID(), From: n.cfg.NodeID, To: to}
}

// Dial opens a connection that is the caller's to close.
func (n *Network) Dial(ctx context.Context, id, address string, lane Lane) (net.Conn, error) {
	if n.cfg.Securer == nil {
		return nil, structs.Errorf(structs.ErrUnavailable, "this server has no peer address")
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		conn, err = handshake(ctx, conn, n.cfg.Securer.Client, func(conn net.Conn) error {
			var refusal string
			if err := WriteMessage(conn, n.hello(id, lane)); err != nil {
				return err
			}
			if err := ReadMessage(conn, &refusal); err != nil || refusal == "" {
				return err
			}
			return errors.New(refusal)
		})
	}
	if err != nil {
		return nil, structs.Errorf(structs.ErrUnavailable, "connect to %s: %v", address, err)
	}
	return conn, nil
}

// handshake secures raw and greets over it. It closes raw on failure.
func handshake(ctx context.Context, raw net.Conn, secure func(context.Context, net.Conn) (net.Conn, error),
	greet func(net.Conn) error,
) (net.Conn, error) {
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := secure(ctx, raw)
	if err == nil {
		err = greet(conn)
	}
	if !keep() {
		return nil, fmt.Errorf("handshake: %w", context.Cause(ctx))
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return abruptConn{conn, raw}, nil
}

// abruptConn closes without TLS's farewell, which blocks if the peer is stuck.
type abruptConn struct {
	net.Conn
	raw net.Conn
}

func (c abruptConn) Close() error { return c.raw.Close() }

// Serve accepts connections in the background until [Network.Close].
func (n *Network) Serve(listener net.Listener) {
	n.running.Go(func() {
		<-n.ctx.Done()
		_ = listener.Close()
	})
	handshakes := make(chan struct{}, maxHandshakes)
	n.running.Go(func() {
		for {
			raw, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				n.cfg.Logger.Error("cannot accept a peer connection", "error", err)
				time.Sleep(redialPause)
				continue
			}
			handshakes <- struct{}{}
			n.running.Go(func() {
				era := n.currentEra()
				conn, hello, err := n.admit(era, raw)
				<-handshakes
				if err == nil {
					n.serve(era, conn, hello)
				} else if era.Err() == nil && !errors.Is(err, io.EOF) {
					n.cfg.Logger.Warn("refused a peer connection", "from", raw.RemoteAddr().String(), "reason", err)
				}
			})
		}
	})
}

func (n *Network) admit(ctx context.Context, raw net.Conn) (conn net.Conn, hello Hello, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err = handshake(ctx, raw, n.cfg.Securer.Server, func(conn net.Conn) error {
		if err := ReadMessage(conn, &hello); err != nil {
			return err
		}
		if err := hello.check(n.cfg.NodeID, n.cfg.ClusterID()); err != nil {
			_ = WriteMessage(conn, err.Error()) // a courtesy
			return err
		}
		return WriteMessage(conn, "")
	})
	return conn, hello, err
}

// check says why the given node must refuse h.
func (h Hello) check(node, cluster string) error {
	switch {
	case h.Protocol != protocol:
		return fmt.Errorf("node %s speaks peer protocol %d, not %d", node, protocol, h.Protocol)
	case h.Lane == Guest && h.Cluster == "":
		return nil
	case h.To != node:
		return fmt.Errorf("the server at this address is node %s, not %s (was its disk wiped?)", node, h.To)
	case cluster == "":
		return fmt.Errorf("node %s has not joined a cluster yet", node)
	case h.Cluster != cluster:
		return fmt.Errorf("node %s belongs to cluster %s, and node %s to cluster %s", node, cluster, h.From, h.Cluster)
	}
	return nil
}

func (n *Network) serve(era context.Context, conn net.Conn, hello Hello) {
	switch hello.Lane {
	case Stream:
		ctx, cancel := context.WithCancel(era)
		defer cancel()
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if err := n.cfg.HandleStream(ctx, conn); err != nil {
			n.cfg.Logger.Warn("a stream from a peer failed", "from", hello.From, "error", err)
		}
	case Control:
		n.countInbound(hello.From, +1)
		newLink(era, conn, hello).run(n.cfg.Handle)
		if n.countInbound(hello.From, -1) == 0 {
			n.cfg.Lost(hello.From)
		}
	default:
		newLink(era, conn, hello).run(n.cfg.Handle)
	}
}

func (n *Network) countInbound(nodeID string, change int) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.inbound[nodeID] += change; n.inbound[nodeID] == 0 {
		delete(n.inbound, nodeID)
	}
	return n.inbound[nodeID]
}

// WriteMessage writes a small value as JSON, after its size.
func WriteMessage[T any](w io.Writer, message T) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	return err
}

// ReadMessage reads what [WriteMessage] wrote, and not a byte more.
func ReadMessage[T any](r io.Reader, message *T) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxMessage {
		return fmt.Errorf("a message of %d bytes is too large", size)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	return json.Unmarshal(text, message)
}
