package structs

// PlanRequest asks what applying a manifest would change.
type PlanRequest struct {
	Manifest Manifest
	// Destroy plans the removal of all that the manifest owns. Only its name counts.
	Destroy bool `json:",omitempty"`
	// Save keeps the plan on the server, for an [ApplyRequest] to name.
	Save bool `json:",omitempty"`
}

// Plan lists what an apply changes. It holds names, and never a value or a hash.
type Plan struct {
	// ID is set if the plan was saved.
	ID       string `json:",omitempty"`
	Manifest string
	Changes  []Change
	// Findings are what policy packs have to say of the changed variables.
	Findings []Finding `json:",omitempty"`
	// Basis maps each object that the plan read to its ModifyIndex, or to 0 if it
	// was absent.
	Basis map[string]uint64
}

// Action is what a plan does to an object.
type Action string

// The actions of a plan.
const (
	ActionCreate Action = "create"
	// ActionAdopt takes over an object. A delivery's target is created if absent.
	ActionAdopt  Action = "adopt"
	ActionUpdate Action = "update"
	ActionDelete Action = "delete"
	// ActionRelease gives up an adopted object, and leaves it in place.
	ActionRelease Action = "release"
)

// Change is one step of a plan.
type Change struct {
	Action Action
	// Kind is the name of the object's block in a manifest, or "delivery".
	Kind      string
	Namespace string `json:",omitempty"`
	Name      string
	// Details name the items, fields or target concerned.
	Details []string `json:",omitempty"`
}

// Finding is a policy pack's remark on a variable.
type Finding struct {
	Variable Key
	Message  string
	// Refused is set if it keeps the plan from being applied.
	Refused bool `json:",omitempty"`
}

// ApplyRequest applies a manifest, or else a saved plan.
type ApplyRequest struct {
	Manifest Manifest `json:",omitzero"`
	Destroy  bool     `json:",omitempty"`
	// Basis, from a [Plan], refuses the apply if what that plan read has changed.
	Basis map[string]uint64 `json:",omitempty"`
	// PlanID names a saved plan, which stands for the other fields.
	PlanID string `json:",omitempty"`
}

// ApplyState tells how far an apply has come.
type ApplyState string

// The states of an apply.
const (
	// ApplyClaiming is an apply whose new targets are being created or adopted.
	// Nothing else of it is in force yet.
	ApplyClaiming ApplyState = "claiming"
	// ApplyDone is an apply that is in force. Its deliveries may still be pending.
	ApplyDone ApplyState = "done"
	// ApplyFailed is an apply that changed nothing in coffer. What it created
	// elsewhere is deletion debt.
	ApplyFailed ApplyState = "failed"
)

// ApplyStatus is the progress of an apply.
type ApplyStatus struct {
	// ID is set if the apply had targets to claim, and so went on after the reply.
	ID    string `json:",omitempty"`
	State ApplyState
	Error string `json:",omitempty"`
	// Plan is set in the reply to an [ApplyRequest].
	Plan Plan `json:",omitzero"`
}
