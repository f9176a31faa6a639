package service

import (
	"context"
	"slices"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// selfPolicy is the route of the caller's own policies, and so no policy's name.
const selfPolicy = "self"

// notWorkload keeps workloads out of the ACL routes altogether.
func notWorkload(c *auth.Caller) error {
	if c.Workload != nil {
		return auth.Denied("this needs an ACL token")
	}
	return nil
}

// ListPolicies returns, without their rules, the policies that the caller may see.
func (s *Service) ListPolicies(ctx context.Context, call Call, q structs.ListQuery) ([]structs.Policy, structs.QueryMeta, error) {
	return s.listPolicies(ctx, call, q, true)
}

// OwnPolicies returns, without their rules, the policies that the caller has.
func (s *Service) OwnPolicies(ctx context.Context, call Call, q structs.ListQuery) ([]structs.Policy, structs.QueryMeta, error) {
	return s.listPolicies(ctx, call, q, false)
}

func (s *Service) listPolicies(ctx context.Context, call Call, q structs.ListQuery, allForManagement bool) ([]structs.Policy, structs.QueryMeta, error) {
	return Read(ctx, s, call, Operation{Name: "policy.list", Permit: notWorkload}, q.Query, func(r *Reading) ([]structs.Policy, error) {
		return listRecords(ctx, r, q, func(stored state.Typed[*storepb.Policy]) (structs.Policy, bool) {
			policy := policyOf(stored)
			policy.Rules = ""
			return policy, allForManagement && r.Caller.IsManagement() || slices.Contains(r.Caller.Policies, stored.ID)
		})
	})
}

// ReadPolicy returns a policy to management, or to a token that has it.
func (s *Service) ReadPolicy(ctx context.Context, call Call, name string, q structs.Query) (structs.Policy, structs.QueryMeta, error) {
	op := Operation{Name: "policy.read", Target: name, Permit: func(c *auth.Caller) error {
		if slices.Contains(c.Policies, name) {
			return notWorkload(c)
		}
		return Management(c)
	}}
	return Read(ctx, s, call, op, q, func(r *Reading) (structs.Policy, error) {
		stored, err := Find[*storepb.Policy](r, "policy", name)
		if err != nil {
			return structs.Policy{}, err
		}
		return policyOf(stored), nil
	})
}

// PutPolicy creates or replaces a policy.
func (s *Service) PutPolicy(ctx context.Context, call Call, policy structs.Policy) (structs.WriteMeta, error) {
	op := Operation{Name: "policy.put", Target: policy.Name, Permit: Management}
	return s.Write(ctx, call, op, func(w *Writing) error { return StorePolicy(w.Tx, policy) })
}

// DeletePolicy removes a policy, if there is one.
func (s *Service) DeletePolicy(ctx context.Context, call Call, name string) (structs.WriteMeta, error) {
	return s.Write(ctx, call, Operation{Name: "policy.delete", Target: name, Permit: Management}, func(w *Writing) error {
		if err := structs.ValidateName("policy", name); err != nil {
			return err
		}
		RemovePolicy(w.Tx, name)
		return nil
	})
}

// StorePolicy validates a policy and writes it.
func StorePolicy(tx *store.Tx, p structs.Policy) error {
	var faults structs.Faults
	faults.Add(p.Validate())
	if p.Name == selfPolicy {
		faults.Addf("a policy cannot be named %q", selfPolicy)
	}
	_, err := acl.Parse(p.Name, p.Rules)
	if faults.Add(err); faults.Err() != nil {
		return faults.Err()
	}
	body := &storepb.Policy{Description: p.Description, Rules: p.Rules}
	if j := p.JobACL; j != nil && j.Namespace != "" {
		body.Job = &storepb.Policy_Job{Namespace: j.Namespace, Job: j.JobID, Group: j.Group, Task: j.Task}
	}
	store.Put(tx, p.Name, body)
	tx.ChangesRules()
	return nil
}

// RemovePolicy deletes a policy.
func RemovePolicy(tx *store.Tx, name string) {
	store.Delete[*storepb.Policy](tx, name)
	tx.ChangesRules()
}

// policyOf converts a stored policy.
func policyOf(stored state.Typed[*storepb.Policy]) structs.Policy {
	p := stored.Value
	policy := structs.Policy{Name: stored.ID, Description: p.Description, Rules: p.Rules, Revision: revisionOf(stored.Record)}
	if j := p.Job; j != nil {
		policy.JobACL = &structs.JobACL{Namespace: j.Namespace, JobID: j.Job, Group: j.Group, Task: j.Task}
	}
	return policy
}
