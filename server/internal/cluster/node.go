// Package cluster replicates a state machine with Raft, and knows nothing of
// what it holds. Any node can commit a command ([Node.Propose]) and bring its
// own machine up to date for a linearizable read ([Node.CatchUp]).
// DESIGN.md lists what it relies on inside raft and raft-wal.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/coffer/coffer/server/internal/cluster/internal/calm"
	"github.com/coffer/coffer/server/internal/cluster/internal/disk"
	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
)

const (
	// heartbeatTimeout is how long a leader may be silent, or go unheard. A
	// leader whose process dies is replaced sooner: see failOver.
	heartbeatTimeout = 500 * time.Millisecond
	// commitTimeout bounds how late an idle follower learns of a commit. Reads do
	// not wait for it, and watchers seldom: see lullAfter.
	commitTimeout         = 25 * time.Millisecond
	maxAppendEntries      = 256
	defaultRequestTimeout = 5 * time.Second
	defaultMaxStale       = time.Hour
	retryPause            = 20 * time.Millisecond
	// troubleMemory is how long a failed write to the disk counts against a node.
	troubleMemory = defaultRequestTimeout + time.Second
)

// Entry is a committed command.
type Entry struct {
	Index uint64
	Data  []byte
}

// StateMachine is what the cluster replicates. Its methods are called one at a time.
type StateMachine interface {
	// Apply returns a result for each entry. After an error it is not called
	// again, and the error is reported by [Node.Failed].
	Apply(entries []Entry) (results [][]byte, err error)
	// Index is that of the last command applied.
	Index() uint64
	// Snapshot must be quick. The result is written later, during other calls.
	Snapshot() io.WriterTo
	// Restore replaces the state with a snapshot's, or fails and changes nothing.
	Restore(r io.Reader) error
}

// Securer is mutual TLS between peers. Its errors say why a peer is refused.
type Securer = peer.Securer

// Config describes a node.
type Config struct {
	// DataDir is a directory that the caller has locked, or "" for memory.
	DataDir string
	Name    string
	// Listener takes the peers' connections, and is closed with the node. It
	// and Securer may be nil for a node that stays alone.
	Listener net.Listener
	Securer  Securer
	// Advertise is where peers reach Listener; by default, its own address.
	Advertise string
	// Join lists peer addresses. A node without state and without Join forms a
	// cluster of one.
	Join []string
	// Expect, if not 0, lets the nodes at all of Join form a new cluster.
	Expect  int
	Machine StateMachine
	// Version is the newest command version that this build applies.
	Version uint32
	// VersionInUse returns the newest version that Machine has applied; 1 if it is
	// nil. No older server is admitted. It may be called at any time.
	VersionInUse func() uint32
	// SnapshotSize, if set, estimates that of a snapshot of Machine, so that room
	// is kept for it. It may be called at any time.
	SnapshotSize func() int64
	// MaxStale is how long stale reads go on without a leader; an hour if 0.
	MaxStale time.Duration
	Logger   hclog.Logger

	// Tests shrink these.
	requestTimeout time.Duration
	minLogSize     int64
	maxLogAge      time.Duration
	disk           disk.Config
}

// complete fills in the defaults, and reports a mistake.
func (c *Config) complete() error {
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}
	if c.Advertise == "" && c.Listener != nil {
		c.Advertise = c.Listener.Addr().String()
	}
	if c.VersionInUse == nil {
		c.VersionInUse = func() uint32 { return 1 }
	}
	c.Version = max(c.Version, 1)
	c.MaxStale = cmp.Or(c.MaxStale, defaultMaxStale)
	c.requestTimeout = cmp.Or(c.requestTimeout, defaultRequestTimeout)
	c.minLogSize = cmp.Or(c.minLogSize, defaultMinLogSize)
	c.maxLogAge = cmp.Or(c.maxLogAge, defaultMaxLogAge)
	c.disk.Dir, c.disk.Logger = Dir(c.DataDir), calm.New(c.Logger)

	switch {
	case c.Listener != nil && c.Securer == nil, c.Listener == nil && len(c.Join) > 0:
		return errors.New("peers need both a listener and TLS")
	case len(c.Name) > maxNameLength:
		return fmt.Errorf("a node name may have %d bytes", maxNameLength)
	case c.Expect < 0 || c.Expect > maxMembers:
		return fmt.Errorf("--expect must be between 1 and %d", maxMembers)
	case c.Expect != 0 && c.Expect != max(len(c.Join), 1):
		return fmt.Errorf("--expect %d needs that many addresses in --join, this server's included, but there are %d", c.Expect, len(c.Join))
	}
	for _, address := range c.Join {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("--join needs HOST:PORT: %w", err)
		}
	}
	if len(c.Join) > 0 {
		return checkReachable(c.Advertise)
	}
	return nil
}

func checkReachable(address string) error {
	if host, _, err := net.SplitHostPort(address); err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("other servers cannot dial the peer address %q: set --peer-advertise HOST:PORT", address)
	}
	return nil
}

// Dir is where in a data directory the node keeps its files.
func Dir(dataDir string) string {
	if dataDir == "" {
		return ""
	}
	return filepath.Join(dataDir, "raft")
}

// Node is one server's part in a cluster.
type Node struct {
	cfg    Config
	self   Member
	logger hclog.Logger // repeats no warning within a while

	store     *disk.Store
	fsm       *fsm
	raft      *raft.Raft
	network   *peer.Network
	transport *transport

	ctx      context.Context // the node's lifetime
	stop     context.CancelFunc
	running  sync.WaitGroup
	shutdown func() error
	failed   chan error

	viewMu sync.Mutex
	view   atomic.Pointer[view]
	// established is the last term in which this node led and had applied all earlier entries.
	established atomic.Uint64
	// alone is set while this node is the only member and has replayed its log.
	// Its machine then holds every acknowledged write, whatever Raft is doing.
	alone atomic.Bool

	timeout    sharedTimeout
	proposals  chan proposal
	reads      rounds
	caughtUp   atomic.Pointer[time.Time]
	progress   signal // the log grew, or the machine advanced
	leaderLost signal
	handlers   sync.Map               // method name to Handler
	forming    atomic.Pointer[string] // the nodes that this one would form a cluster with
	joinIssue  atomic.Pointer[error]  // why this node is not a member yet

	membersMu  sync.Mutex // one change of membership at a time
	snapshotMu sync.Mutex
	// snapshotted is how much had been written to the log at the last snapshot.
	snapshotted atomic.Int64
}

// Start loads the node's state and starts it. It does not wait for a leader.
func Start(cfg Config) (*Node, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	// The snapshot is not left to Raft, which would only log why it cannot be restored.
	f := &fsm{machine: cfg.Machine}
	cfg.disk.Load = f.load
	store, err := disk.Open(cfg.disk)
	if err != nil {
		return nil, withRemedy(err)
	}
	n := &Node{
		cfg: cfg, store: store, fsm: f, logger: cfg.disk.Logger,
		self:      Member{ID: store.NodeID(), Name: cfg.Name, Address: cfg.Advertise, Version: cfg.Version},
		failed:    make(chan error, 1),
		timeout:   sharedTimeout{limit: cfg.requestTimeout},
		proposals: make(chan proposal, maxQueuedProposals),
		reads:     rounds{wanted: newSignal()},
		progress:  newSignal(), leaderLost: newSignal(),
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.shutdown = sync.OnceValue(n.close)
	f.fail = n.fail
	f.advanced = func(index uint64) {
		store.Log.Applied(index)
		n.progress.raise()
	}
	n.transport = &transport{node: n, rpcs: make(chan raft.RPC), lull: time.AfterFunc(lullAfter, func() { n.reads.join() })}
	store.Log.Storing = n.transport.sendEarly
	n.network = peer.New(peer.Config{
		Securer: cfg.Securer, NodeID: n.self.ID, ClusterID: store.ClusterID, Logger: n.logger,
		Handle: n.serve, HandleStream: n.transport.receiveSnapshot,
		Lost: func(id string) {
			if id == n.view.Load().leader.ID {
				n.leaderLost.raise()
			}
		},
	})
	n.view.Store(newView(n.ctx))
	if err := n.startRaft(); err != nil {
		n.stop()
		n.network.Close()
		return nil, errors.Join(err, store.Close())
	}

	n.Handle(methodRemove, n.removeMember)
	n.Handle(methodTransfer, n.transferLeadership)
	n.refresh()
	for _, loop := range []func(){
		n.observe, n.submitProposals, n.runReadRounds, n.stayCaughtUp, n.leadEachTerm,
		n.failOver, n.maintainMembership, n.compactLog, n.repairLog,
	} {
		n.running.Go(loop)
	}
	if cfg.Listener != nil {
		n.network.Serve(cfg.Listener)
	}
	if v := n.view.Load(); v.quorum() == 1 && v.isVoter(n.self.ID) {
		n.transport.campaign()
	}
	return n, nil
}

func withRemedy(err error) error {
	if errors.Is(err, disk.ErrDamaged) {
		return fmt.Errorf("%w; move the directory aside, then join this server to its cluster again or restore a backup", err)
	}
	return err
}

func (n *Node) startRaft() error {
	if !n.store.HasState() && n.store.ClusterID() == "" && len(n.cfg.Join) == 0 {
		if err := n.store.Bootstrap(configuration(n.self)); err != nil {
			return err
		}
	}
	if n.store.HasState() && n.store.ClusterID() == "" {
		if err := n.store.SetClusterID(disk.NewID()); err != nil {
			return err
		}
	}
	var err error
	n.raft, err = raft.NewRaft(&raft.Config{
		ProtocolVersion:          raft.ProtocolVersionMax,
		LocalID:                  raft.ServerID(n.self.ID),
		HeartbeatTimeout:         heartbeatTimeout,
		ElectionTimeout:          heartbeatTimeout,
		LeaderLeaseTimeout:       heartbeatTimeout,
		CommitTimeout:            commitTimeout,
		MaxAppendEntries:         maxAppendEntries,
		BatchApplyCh:             true,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
		Logger:                   calm.Quiet(n.cfg.Logger.Named("raft")),
		// Snapshots and compaction go by size: see compactLog.
		SnapshotInterval: time.Hour, SnapshotThreshold: math.MaxUint64, TrailingLogs: math.MaxUint64,
	}, n.fsm, n.store.Log, n.store.Log, n.store.Snapshots, n.transport)
	return err
}

// ID is the node's random, lasting ID.
func (n *Node) ID() string { return n.self.ID }

// ClusterID is empty until the node has formed or joined a cluster.
func (n *Node) ClusterID() string { return n.store.ClusterID() }

// Failed delivers an error after which the server must stop.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	select {
	case n.failed <- err:
	default:
	}
	n.stop()
}

// Reconnect closes all peer connections, so that they handshake again.
func (n *Node) Reconnect() { n.network.Reconnect() }

// Shutdown stops the node. A leader first hands over, for as long as ctx allows.
func (n *Node) Shutdown(ctx context.Context) error {
	if v := n.view.Load(); v.leads && v.quorum() > 1 && n.ctx.Err() == nil {
		if err := n.handOver(ctx, ""); err != nil {
			n.logger.Warn("stopping without handing over the leadership", "reason", err)
		}
	}
	return n.shutdown()
}

func (n *Node) close() error {
	n.stop()
	n.fsm.stopped.Store(true)
	n.network.Close()
	stopping := n.raft.Shutdown()
	n.store.Log.Abandon()
	err := stopping.Error()
	n.running.Wait()
	return errors.Join(err, n.store.Close())
}
