package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/feature/issuers"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// The capabilities on a namespace. Each can lead to any on a variable.
const (
	manage           = "manage"
	registerWorkload = "register-workload"
)

// Grantees returns everyone who has a capability on the variable at key, which
// need not exist, and then those who can get it.
func (s *Service) Grantees(ctx context.Context, call request.Call, key structs.Key, capability string) ([]structs.Grantee, structs.QueryMeta, error) {
	op := request.Operation{Name: "acl.who", Key: key, Permit: request.Management}
	return request.Read(ctx, s.road, call, op, structs.Query{}, func(r *request.Reading) ([]structs.Grantee, error) {
		c := census{auth: s.road.Auth, view: r.View, key: key, capability: acl.Capability(capability), now: time.Now(), found: []structs.Grantee{}}
		if err := validateAccess(key, c.capability); err != nil {
			return nil, err
		}
		r.Index = r.RevocationIndex()
		c.trusted = issuers.List(c.view)
		c.findDoors()
		anonymous, err := c.auth.Resolve(ctx, c.view, "", c.now)
		c.consider(structs.Grantee{Kind: structs.AnonymousGrantee, Name: "anyone without a token"}, anonymous, err)
		c.tokens()
		c.workloads()
		c.attachments()
		c.issuers()
		slices.SortStableFunc(c.found, func(a, b structs.Grantee) int { return strings.Compare(a.Via, b.Via) })
		return c.found, c.err
	})
}

// A census puts one question to every kind of caller.
type census struct {
	auth       *auth.Authenticator
	view       *state.View
	key        structs.Key
	capability acl.Capability
	now        time.Time
	trusted    []structs.Issuer
	// doors are workloads that would have the capability, or a way to it, if they
	// were registered: one for each namespace that has any.
	doors []structs.JobACL

	found []structs.Grantee
	err   error
}

// judge tells how caller has the capability, or can get it.
func (c *census) judge(caller *auth.Caller) (via string, _ structs.Decision, ok bool) {
	if caller.Expired(c.now) {
		return "", structs.Decision{}, false
	}
	if caller.Allows(c.capability, c.key) {
		return "", caller.Explain(c.capability, c.key), true
	}
	if request.Manager(caller) == nil && caller.MayManage(c.key.Namespace) {
		return manage, structs.Decision{Reason: fmt.Sprintf("it manages namespace %q, and can make a token that may", c.key.Namespace)}, true
	}
	for _, door := range c.doors {
		if caller.MayRegisterWorkloads(door.Namespace) {
			return registerWorkload, structs.Decision{Reason: "it can register a workload that may, in " + jobName(door)}, true
		}
	}
	return "", structs.Decision{}, false
}

// consider adds grantee if its caller has the capability or can get it, and reports that.
func (c *census) consider(grantee structs.Grantee, caller *auth.Caller, err error) (added bool) {
	if err != nil {
		c.err = err
		return false
	}
	if grantee.Via, grantee.Decision, added = c.judge(caller); added {
		c.found = append(c.found, grantee)
	}
	return added
}

// suppose returns the caller that a workload would be. After a failure, it has no rights.
func (c *census) suppose(workload auth.Verified) *auth.Caller {
	workload.ExpiresAt = c.now.Add(time.Hour)
	caller, err := c.auth.ForWorkload(c.view, workload)
	if err != nil {
		c.err = err
		return &auth.Caller{ACL: new(acl.ACL)}
	}
	return caller
}

// findDoors tries the job that owns the key, and one for each attachment. A door
// can lead to another, as a workload may be allowed to register more.
func (c *census) findDoors() {
	var candidates []*auth.Caller
	if job, ok := jobUnder(structs.Attachment(c.key)); ok {
		candidates = append(candidates, c.suppose(auth.Registered("", job, c.now)))
	}
	for policy := range state.List[*storepb.Policy](c.view, "") {
		if to := policy.Value.Job; to != nil {
			job := &storepb.Workload{Namespace: to.Namespace, Job: to.Job, Group: to.Group, Task: to.Task}
			candidates = append(candidates, c.suppose(auth.Registered("", job, c.now)))
		}
		for _, to := range policy.Value.Workloads {
			if job, ok := jobUnder(structs.Attachment{Namespace: to.Namespace, Path: to.Path}); ok {
				candidates = append(candidates, c.suppose(auth.Registered("", job, c.now)))
			}
		}
	}
	opens := func(caller *auth.Caller) bool {
		_, _, ok := c.judge(caller)
		return ok
	}
	for at := slices.IndexFunc(candidates, opens); at >= 0; at = slices.IndexFunc(candidates, opens) {
		door := *candidates[at].Workload.Job
		c.doors = append(c.doors, door)
		candidates = slices.DeleteFunc(candidates, func(other *auth.Caller) bool { return other.Workload.Namespace == door.Namespace })
	}
}

func (c *census) tokens() {
	for token := range state.List[*storepb.Token](c.view, "") {
		caller, err := c.auth.ForToken(c.view, token)
		if errors.Is(err, structs.ErrPermissionDenied) {
			continue // it has ended
		}
		grantee := structs.Grantee{Kind: structs.TokenGrantee, ID: token.ID, Name: token.Value.Name}
		if owner := token.Value.Owner; owner != nil {
			grantee.Kind, grantee.Name = structs.PersonGrantee, owner.Name
		}
		c.consider(grantee, caller, err)
	}
}

func (c *census) workloads() {
	for w := range state.List[*storepb.Workload](c.view, "") {
		registered := auth.Registered(w.ID, w.Value, request.ExpiryOf(w.Record))
		caller, err := c.auth.ForWorkload(c.view, registered)
		c.consider(structs.Grantee{Kind: structs.WorkloadGrantee, ID: w.ID, Name: jobName(*registered.Workload.Job)}, caller, err)
	}
}

func (c *census) attachments() {
	for policy := range state.List[*storepb.Policy](c.view, "") {
		attached := policyFrom(policy.ID, policy.Value)
		if job := attached.JobACL; job != nil {
			c.considerAttached(policy, jobName(*job), auth.Verified{Workload: structs.WorkloadIdentity{Job: job}})
		}
		for _, to := range attached.Workloads {
			c.considerAttached(policy, to.Namespace+"/"+to.Path, c.selectedBy(to)...)
		}
	}
}

// selectedBy returns a workload that an attachment selects, for each platform that could have one.
func (c *census) selectedBy(to structs.Attachment) (workloads []auth.Verified) {
	if job, ok := jobUnder(to); ok {
		workloads = append(workloads, auth.Registered("", job, c.now))
	}
	owner := structs.WorkloadIdentity{Namespace: to.Namespace, Chain: []string{anyMatch(to.Path)}}
	for _, iss := range c.trusted {
		if issuers.CouldMatch(&iss, to) {
			workloads = append(workloads, auth.Verified{Workload: owner, Policies: iss.Policies, Confine: issuers.Confinement(&iss, to.Namespace)})
		}
	}
	return workloads
}

// considerAttached adds one entry if the policy is what lets any of the workloads
// in. A wider attachment that does so has its own.
func (c *census) considerAttached(policy state.Typed[*storepb.Policy], name string, workloads ...auth.Verified) {
	rules, err := c.auth.Parse(policy)
	if err != nil {
		c.err = err
		return
	}
	if _, _, ok := c.judge(&auth.Caller{ACL: acl.Compile(rules)}); !ok {
		return
	}
	for _, workload := range workloads {
		caller := c.suppose(workload)
		decision := caller.Explain(c.capability, c.key)
		if decision.Allowed && decision.Rule != nil && !slices.Contains(decision.Rule.Policies, policy.ID) {
			continue
		}
		if c.consider(structs.Grantee{Kind: structs.JobGrantee, ID: policy.ID, Name: name}, caller, nil) {
			return
		}
	}
}

func (c *census) issuers() {
	for _, iss := range c.trusted {
		grantee := structs.Grantee{Kind: structs.IssuerGrantee, ID: iss.Name, Name: iss.Name}
		workload := auth.Verified{Policies: iss.Policies, Confine: iss.Namespaces}
		if !c.consider(grantee, c.suppose(workload), nil) {
			c.considerOwner(grantee, &iss, workload)
		}
	}
}

// considerOwner adds an issuer if a workload of its could own the variable.
func (c *census) considerOwner(grantee structs.Grantee, iss *structs.Issuer, workload auth.Verified) {
	condition, could := issuers.CouldOwn(c.view, iss, c.key)
	if !could || c.capability == acl.Write || c.capability == acl.Destroy {
		return
	}
	workload.Workload = structs.WorkloadIdentity{Namespace: c.key.Namespace, Chain: []string{c.key.Path}}
	owner := c.suppose(workload)
	if !owner.Allows(c.capability, c.key) {
		return
	}
	grantee.Decision = owner.Explain(c.capability, c.key)
	if condition != "" {
		grantee.Decision.Reason += ", " + condition
	}
	c.found = append(c.found, grantee)
}

func jobName(job structs.JobACL) string {
	return strings.TrimRight(strings.Join([]string{job.Namespace, job.JobID, job.Group, job.Task}, "/"), "/")
}

func validateAccess(key structs.Key, capability acl.Capability) error {
	var faults structs.Faults
	faults.Add(key.Validate())
	if !slices.Contains(acl.Capabilities(), capability) {
		faults.Addf("the capability must be list, list-items, read, write or destroy")
	}
	return faults.Err()
}
