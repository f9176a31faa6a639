package service

import (
	"context"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/structs"
)

// Self tells how the caller's credential resolves.
func (s *Service) Self(ctx context.Context, call Call, q structs.Query) (structs.Identity, structs.QueryMeta, error) {
	q.WaitIndex = 0
	return Read(ctx, s, call, Operation{Name: "self.read", Permit: anyone}, q, func(r *Reading) (structs.Identity, error) {
		r.Index = r.RulesIndex()
		return r.Caller.Identity, nil
	})
}

// SelfVariables merges the variables along the calling workload's chain.
func (s *Service) SelfVariables(ctx context.Context, call Call, q structs.Query) (structs.SelfVariables, structs.QueryMeta, error) {
	const name = "self.variables"
	return Read(ctx, s, call, Operation{Name: name, Permit: hasToken}, q, func(r *Reading) (structs.SelfVariables, error) {
		if r.Caller.Workload == nil {
			return structs.SelfVariables{}, invalid("only a workload has variables of its own, and this is an ACL token")
		}
		Depends[*storepb.Policy](r) // a deny can come or go
		Depends[*storepb.Issuer](r) // and so can the policies that an issuer attaches
		merged, paths := structs.Content{Items: structs.Items{}}, []string{}
		for _, path := range r.Caller.Paths {
			key := structs.Key{Namespace: r.Caller.Workload.Namespace, Path: path}
			stored := r.Variable(key)
			if stored == nil {
				r.Index = max(r.Index, r.Usage(key.Namespace).DeleteIndex)
				continue
			}
			variable, err := s.store.OpenVariable(r.View, stored)
			if err != nil {
				return structs.SelfVariables{}, err
			}
			merged, paths = merged.Merge(variable.Content), append(paths, path)
			r.Index, r.parts = max(r.Index, stored.ModifyIndex), append(r.parts, Operation{Name: name, Key: key})
		}
		return structs.SelfVariables{Items: merged.Items, Binary: merged.Binary, Paths: paths}, nil
	})
}
