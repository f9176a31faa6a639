package structs

import "time"

// SnapshotInfo describes a backup. It can be read without the seal key.
type SnapshotInfo struct {
	// SealKeyID names the seal key that a restore needs.
	SealKeyID  string
	ClusterID  string
	Index      uint64
	CreateTime time.Time
	Variables  int
}

// SnapshotRestore is the outcome of a restore.
type SnapshotRestore struct {
	Snapshot SnapshotInfo
	// Index is now the ModifyIndex of everything that was restored.
	Index uint64
	// Security lists what the restore may have weakened.
	Security []string
}

// SnapshotRequest holds the options of a backup.
type SnapshotRequest struct {
	// Stale lets a server that has no leader give what it has.
	Stale bool
}
