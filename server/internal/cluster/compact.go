package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coffer/coffer/structs"
)

const (
	defaultMinLogSize  = 8 << 20
	compactionInterval = 250 * time.Millisecond
	compactionBackoff  = 5 * time.Second
	// maxLogAge is how long a quiet cluster keeps overwritten values in its log.
	maxLogAge = time.Hour
)

// compactLog takes a snapshot whenever the log has grown by half the size of
// the last one. So a replay takes about as long as loading the snapshot, and
// snapshots cost a constant share of each write however large the state is.
func (n *Node) compactLog() {
	last := time.Now()
	for sleep(n.ctx, compactionInterval) {
		previous := n.store.Snapshots.Newest()
		grown := n.store.Log.Written() - n.snapshotted.Load()
		var err error
		switch {
		case n.fsm.applied.Load() <= previous.Index && !n.store.Snapshots.Suspect():
			continue
		case grown > max(n.cfg.minLogSize, previous.Size/2), n.store.Snapshots.Suspect():
			// The entries since the previous snapshot stay, for followers that lag.
			if err = n.snapshot(n.ctx); err == nil {
				err = n.store.Log.DropThrough(previous.Index)
			}
		case time.Since(last) > maxLogAge:
			err = n.Compact(n.ctx)
		default:
			continue
		}
		last = time.Now()
		if err != nil && n.ctx.Err() == nil {
			n.logger.Error("cannot take a snapshot", "error", err)
			sleep(n.ctx, compactionBackoff)
		}
	}
}

func (n *Node) snapshot(ctx context.Context) error {
	n.snapshotMu.Lock()
	defer n.snapshotMu.Unlock()
	written := n.store.Log.Written()
	if err := n.await(ctx, func() raft.Future { return n.raft.Snapshot() }); err != nil {
		return structs.Errorf(structs.ErrUnavailable, "take a snapshot: %v", err)
	}
	n.snapshotted.Store(written)
	return nil
}

// StartLogFile sends later entries to a new file. Once one of them is applied,
// [Node.Compact] takes every earlier entry off the disk, even amid writes.
func (n *Node) StartLogFile() error { return n.store.Log.StartFile() }

// Compact takes a snapshot now, and drops the older one and the log behind it.
func (n *Node) Compact(ctx context.Context) error {
	if n.fsm.applied.Load() > n.store.Snapshots.Newest().Index {
		if err := n.snapshot(ctx); err != nil {
			return err
		}
	}
	if err := n.store.Log.DropThrough(n.store.Snapshots.Newest().Index); err != nil {
		return fmt.Errorf("drop the log behind the snapshot: %w", err)
	}
	return nil
}
