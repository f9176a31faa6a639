package structs

import "time"

// OwnIssuer is the Issuer of the workloads that coffer registers itself.
const OwnIssuer = "coffer"

// Identity tells how a credential resolves.
type Identity struct {
	// Kind is "anonymous", "client", "management" or "workload".
	Kind string
	// AccessorID and Name are set for an ACL token.
	AccessorID string `json:",omitempty"`
	Name       string `json:",omitempty"`
	// Workload is set for a JWT.
	Workload *WorkloadIdentity `json:",omitempty"`
	// Policies are the existing policies that apply, by whatever route.
	Policies []string
	// Paths are those along a workload's chain that it may read.
	Paths     []string   `json:",omitempty"`
	ExpiresAt *time.Time `json:",omitempty"`
}

// WorkloadIdentity is what a verified JWT says about its bearer.
type WorkloadIdentity struct {
	// Issuer is the name of the issuer that vouches for it, or [OwnIssuer].
	Issuer string
	// ID names this instance for the audit log: a workload, allocation or pod.
	ID      string `json:",omitempty"`
	Subject string
	// Namespace and Chain are the scope: the paths, least specific first, that
	// it may read and list with no policy.
	Namespace string
	Chain     []string
	// Job is set where policies attached to jobs apply.
	Job *JobACL `json:",omitempty"`
}

// Decision explains why an access is allowed or refused.
type Decision struct {
	Allowed bool
	// Reason says it in a sentence.
	Reason string
	// Rule is the rule that decided, if one did.
	Rule *DecidingRule `json:",omitempty"`
	// ImplicitPath is the path of the workload's chain that decided, if one did.
	ImplicitPath string `json:",omitempty"`
}

// DecidingRule is the closest policy rule for a path.
type DecidingRule struct {
	// Policies hold a rule with these patterns; their capabilities add up.
	Policies     []string
	Namespace    string
	Path         string
	Capabilities []string
}

// ExplainRequest asks why a capability is or is not granted. It concerns the
// caller, unless a management token sets one of the last three fields.
type ExplainRequest struct {
	Namespace  string
	Path       string
	Capability string
	AccessorID string `json:",omitempty"`
	WorkloadID string `json:",omitempty"`
	// Token is a secret or a JWT of any issuer.
	Token string `json:",omitempty"`
}
