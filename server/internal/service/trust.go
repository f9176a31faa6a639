package service

import (
	"context"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/server/internal/rollover"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// TrustChange returns the newest change of the seal key or the peer TLS mode.
func (s *Service) TrustChange(ctx context.Context, call Call, stale bool) (structs.TrustChange, structs.QueryMeta, error) {
	op := Operation{Name: "trust.read", Permit: operator(acl.OperatorRead)}
	return Read(ctx, s, call, op, structs.Query{Stale: stale}, func(r *Reading) (structs.TrustChange, error) {
		r.Index = r.View.Index()
		return s.cfg.Rollover.Status(ctx, r.View), nil
	})
}

// RotateSealKey starts a rotation, or returns the one that is under way.
func (s *Service) RotateSealKey(ctx context.Context, call Call, rotation structs.SealRotation) (structs.TrustChange, structs.WriteMeta, error) {
	if rotation.KeyID != "" && !sealkey.ValidID(rotation.KeyID) { // it could be a key, and must not be audited
		return structs.TrustChange{}, structs.WriteMeta{}, invalid("KeyID must be a seal key's ID, which is 16 hexadecimal digits")
	}
	op := Operation{Name: "seal.rotate", Target: rotation.KeyID, Permit: Management}
	return s.changeTrust(ctx, call, op, func(view *state.View) (rollover.Plan, error) {
		return s.cfg.Rollover.PlanSealKey(ctx, view, rotation.KeyID)
	})
}

// ChangePeerTLS plans a change of mode, and starts it if asked to.
func (s *Service) ChangePeerTLS(ctx context.Context, call Call, change structs.PeerTLSChange) (structs.TrustChange, structs.WriteMeta, error) {
	if change.Mode != structs.PeerTLSAuto && change.Mode != structs.PeerTLSFiles {
		return structs.TrustChange{}, structs.WriteMeta{}, invalid("the peer TLS mode must be %q or %q", structs.PeerTLSAuto, structs.PeerTLSFiles)
	}
	plan := func(view *state.View) (rollover.Plan, error) { return s.cfg.Rollover.PlanMode(ctx, view, change.Mode) }
	if change.Apply {
		return s.changeTrust(ctx, call, Operation{Name: "peer_tls.change", Target: string(change.Mode), Permit: Management}, plan)
	}
	op := Operation{Name: "peer_tls.plan", Target: string(change.Mode), Permit: Management}
	planned, _, err := Read(ctx, s, call, op, structs.Query{}, func(r *Reading) (rollover.Plan, error) { return plan(r.View) })
	return planned.TrustChange, structs.WriteMeta{}, err
}

func (s *Service) changeTrust(ctx context.Context, call Call, op Operation, plan func(*state.View) (rollover.Plan, error)) (structs.TrustChange, structs.WriteMeta, error) {
	var (
		planned *rollover.Plan // kept across attempts, as it asks every member
		change  structs.TrustChange
	)
	meta, err := s.Write(ctx, call, op, func(w *Writing) (err error) {
		if planned == nil {
			fresh, err := plan(w.View)
			if err != nil {
				return err
			}
			planned = &fresh
		}
		change, err = s.cfg.Rollover.Begin(w.Tx, *planned)
		return err
	})
	return change, meta, err
}
