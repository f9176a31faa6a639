package structs

// PeerTLSMode says where the certificates between servers come from.
type PeerTLSMode string

// The modes of peer TLS.
const (
	PeerTLSAuto  PeerTLSMode = "auto"  // from a CA that is derived from the seal key
	PeerTLSFiles PeerTLSMode = "files" // from the operator's own PKI
)

// Trust is what the servers of a cluster know each other by.
type Trust struct {
	SealKeyID string
	PeerTLS   PeerTLSMode
}

// TrustStage is a step in a change of the seal key or of the peer TLS mode.
// Each ends once every member has completed it.
type TrustStage string

// The stages, in order.
const (
	StageTrustBoth  TrustStage = "trust-both"  // members accept the old and the new
	StagePresentNew TrustStage = "present-new" // members show the new
	StageReencrypt  TrustStage = "re-encrypt"  // seal key only: all data moves to a new data key
	StageCompact    TrustStage = "compact"     // seal key only: members drop old snapshots and logs
	StageDropOld    TrustStage = "drop-old"    // members refuse the old
	StageDone       TrustStage = "done"
)

// TrustChange is a change that is planned, under way or finished. If the
// cluster has never had one, From equals To and it is done.
type TrustChange struct {
	From, To Trust
	// Stage is empty in a plan.
	Stage TrustStage `json:",omitempty"`
	// Waiting says what holds up the stage, if anything is known to.
	Waiting string `json:",omitempty"`
	// Members is set in a plan.
	Members []MemberReadiness `json:",omitempty"`
}

// MemberReadiness says whether a server could follow a [TrustChange].
type MemberReadiness struct {
	ID, Name string
	// Problem is empty if it could.
	Problem string `json:",omitempty"`
}

// SealRotation asks for another seal key.
type SealRotation struct {
	// KeyID may be empty if the servers list exactly one new key.
	KeyID string
}

// PeerTLSChange asks for another mode of peer TLS.
type PeerTLSChange struct {
	Mode PeerTLSMode
	// Apply starts the change. Without it the reply is only a plan.
	Apply bool
}
