package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// Explain says whether a capability is granted, and what decided it.
func (s *Service) Explain(ctx context.Context, call Call, request structs.ExplainRequest) (structs.Decision, structs.QueryMeta, error) {
	key, capability := structs.Key{Namespace: request.Namespace, Path: request.Path}, acl.Capability(request.Capability)
	subjects := len(slices.DeleteFunc([]string{request.AccessorID, request.WorkloadID, request.Token}, func(s string) bool { return s == "" }))
	op := Operation{Name: "acl.explain", Key: key, Permit: anyone}
	if subjects > 0 {
		op.Permit = Management
	}
	return Read(ctx, s, call, op, structs.Query{}, func(r *Reading) (structs.Decision, error) {
		var faults structs.Faults
		faults.Add(validateAccess(key, capability))
		if subjects > 1 {
			faults.Addf("set at most one of AccessorID, WorkloadID and Token")
		}
		if err := faults.Err(); err != nil {
			return structs.Decision{}, err
		}
		r.Index = r.RulesIndex()
		subject, err := s.subjectOf(ctx, r, request)
		if errors.Is(err, structs.ErrPermissionDenied) {
			return structs.Decision{Reason: err.Error()}, nil
		} else if err != nil {
			return structs.Decision{}, err
		}
		if subject.ExpiresAt != nil && !time.Now().Before(*subject.ExpiresAt) {
			return structs.Decision{Reason: "the token has expired"}, nil
		}
		return subject.Explain(capability, key), nil
	})
}

func (s *Service) subjectOf(ctx context.Context, r *Reading, request structs.ExplainRequest) (*auth.Caller, error) {
	switch {
	case request.Token != "":
		return s.cfg.Auth.Resolve(ctx, r.View, request.Token, time.Now())
	case request.AccessorID != "":
		if token, ok := state.Get[*storepb.Token](r, request.AccessorID); ok {
			return s.cfg.Auth.ForToken(r.View, token)
		}
		return nil, errNoToken
	case request.WorkloadID != "":
		if w, ok := state.Get[*storepb.Workload](r, request.WorkloadID); ok {
			return s.cfg.Auth.ForWorkload(r.View, auth.Registered(w.ID, w.Value, expiryOf(w.Record)))
		}
		return nil, structs.Errorf(structs.ErrNotFound, "workload not found")
	}
	return r.Caller, nil
}
