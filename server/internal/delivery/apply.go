package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/internal/uuid"
	"github.com/coffer/coffer/server/internal/audit"
	"github.com/coffer/coffer/server/internal/service"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// keepFor is how long a saved plan, and the result of an apply or a job, is kept.
const keepFor = 7 * 24 * time.Hour

// staged is the secret of an apply that is claiming.
type staged struct {
	Manifest  structs.Manifest
	Generated map[string]structs.Items
	Caller    structs.Identity
	Author    string
}

// Plan tells what applying a manifest would change.
func (c *Controller) Plan(ctx context.Context, call service.Call, request structs.PlanRequest) (plan structs.Plan, err error) {
	op := service.Operation{Name: "manifest.plan", Target: request.Manifest.Name, Permit: service.Management}
	_, err = c.cfg.Service.Write(ctx, call, op, func(w *service.Writing) error {
		rollBack := w.Savepoint()
		r, err := c.reconcile(ctx, w, request.Manifest, request.Destroy)
		if err != nil {
			return err
		}
		rollBack()
		if plan = r.plan; request.Save && r.refusal() == nil {
			plan.ID = uuid.New()
			saved := structs.ApplyRequest{Manifest: request.Manifest, Destroy: request.Destroy, Basis: plan.Basis}
			store.Put(w.Tx, plan.ID, &storepb.SavedPlan{}, sealed(saved), store.Expiring(w.Now.Add(keepFor)))
		}
		return nil
	})
	return plan, err
}

// Apply puts a manifest in force or, if it has targets to claim, stages it.
func (c *Controller) Apply(ctx context.Context, call service.Call, request structs.ApplyRequest) (apply structs.ApplyStatus, err error) {
	op := service.Operation{Name: "manifest.apply", Target: cmp.Or(request.PlanID, request.Manifest.Name), Permit: service.Management}
	if request.Destroy {
		op.Name = "manifest.destroy"
	}
	var accessor string
	meta, err := c.cfg.Service.Write(ctx, call, op, func(w *service.Writing) (err error) {
		accessor = w.Caller.AccessorID
		apply, err = c.apply(ctx, w, request)
		return err
	})
	if err == nil && apply.State == structs.ApplyDone {
		c.auditChanges(apply.Plan, accessor, meta.Index)
	}
	return apply, err
}

func (c *Controller) apply(ctx context.Context, w *service.Writing, request structs.ApplyRequest) (apply structs.ApplyStatus, err error) {
	if request.PlanID != "" {
		if request, err = savedPlan(w.Tx, request.PlanID); err != nil {
			return apply, err
		}
	}
	rollBack := w.Savepoint()
	r, err := c.reconcile(ctx, w, request.Manifest, request.Destroy)
	if err != nil {
		return apply, err
	}
	if err := cmp.Or(checkBasis(request.Basis, r.plan.Basis), r.refusal()); err != nil {
		return apply, err
	}
	apply = structs.ApplyStatus{State: structs.ApplyDone, Plan: r.plan}
	if len(r.plan.Changes) == 0 || len(r.unclaimed) > 0 {
		rollBack()
	}
	if len(r.unclaimed) > 0 {
		apply.ID, apply.State = uuid.New(), structs.ApplyClaiming
		err = r.stage(apply.ID)
	}
	return apply, err
}

func (c *Controller) reconcile(ctx context.Context, w *service.Writing, m structs.Manifest, destroy bool) (*reconciler, error) {
	want, err := c.providers.check(ctx, m, destroy)
	if err != nil {
		return nil, err
	}
	for apply := range state.List[*storepb.Apply](w, "") {
		if apply.Value.Manifest != m.Name || apply.Value.Ended {
			continue
		}
		if isPaused(w) {
			return nil, errPaused
		}
		return nil, structs.Errorf(structs.ErrConflict, "an apply of manifest %q is under way: try again when it has ended", m.Name)
	}
	r := newReconciler(c.cfg, w, want)
	return r, r.run(ctx)
}

func savedPlan(tx *store.Tx, id string) (structs.ApplyRequest, error) {
	saved, ok := state.Get[*storepb.SavedPlan](tx, id)
	if !ok || tx.Now.UnixNano() > saved.ExpiresAt {
		return structs.ApplyRequest{}, structs.Errorf(structs.ErrNotFound, "the saved plan has expired, or was made on another cluster: plan again")
	}
	return open[structs.ApplyRequest](tx, saved.Record)
}

func checkBasis(planned, current map[string]uint64) error {
	if planned == nil || maps.Equal(planned, current) {
		return nil
	}
	changed := "the manifest"
	for _, label := range slices.Sorted(maps.Keys(planned)) {
		if index, ok := current[label]; ok && index != planned[label] {
			changed = label
		}
	}
	return structs.Errorf(structs.ErrConflict, "the plan is out of date, after a change to %s: plan again", changed)
}

// stage commits the intent to claim each new target, and promises the manifest's
// new objects to it. The reconciler's own writes must have been rolled back.
func (r *reconciler) stage(applyID string) error {
	if isPaused(r) {
		return errPaused
	}
	for id := range r.declared {
		if _, owned := state.Get[*storepb.Ownership](r, id); !owned {
			store.Put(r.Tx, id, &storepb.Ownership{Manifest: r.want.Name, Reserved: true})
		}
	}
	for _, id := range r.unclaimed {
		d := proto.CloneOf(r.want.deliveries[id])
		d.Phase, d.Owner = claiming, rand.Text()
		items, err := itemsFor(d, r.contents[keyOf(d)].Items)
		if err != nil {
			return err
		}
		replace(r.Tx, id, nil, d, sealed(held{Staged: items}))
	}
	secret := staged{Manifest: r.want.Manifest, Generated: r.generated, Caller: r.Caller.Identity, Author: r.Caller.Author}
	store.Put(r.Tx, applyID, &storepb.Apply{Manifest: r.want.Name}, sealed(secret))
	return nil
}

// ApplyStatus tells how far a staged apply has come.
func (c *Controller) ApplyStatus(ctx context.Context, call service.Call, id string, q structs.Query) (structs.ApplyStatus, structs.QueryMeta, error) {
	op := service.Operation{Name: "manifest.status", Target: id, Permit: service.Management}
	return service.Read(ctx, c.cfg.Service, call, op, q, func(r *service.Reading) (structs.ApplyStatus, error) {
		stored, err := service.Find[*storepb.Apply](r, "apply", id)
		apply := structs.ApplyStatus{ID: id, State: structs.ApplyClaiming, Error: stored.Value.GetError()}
		if apply.Error != "" {
			apply.State = structs.ApplyFailed
		} else if stored.Value.GetEnded() {
			apply.State = structs.ApplyDone
		}
		return apply, err
	})
}

// verdict tells whether a manifest's staged apply can end, and why it must fail.
func verdict(view *state.View, manifest string) (decided bool, failure error) {
	decided = true
	for stored := range state.List[*storepb.Delivery](view, "") {
		if d := stored.Value; d.Manifest == manifest && d.Phase == claiming {
			if d.Refused {
				return true, fmt.Errorf("%s in destination %q: %s", d.Key, d.Destination.Name, d.Error)
			}
			decided = decided && isClaimed(d)
		}
	}
	return decided, nil
}

// finishApply puts a staged apply in force, or else undoes it.
func (c *Controller) finishApply(ctx context.Context, id string) error {
	var secret staged
	var plan structs.Plan
	var failure error
	commit, err := c.cfg.Store.Update(ctx, "", func(tx *store.Tx) error {
		plan, failure = structs.Plan{}, nil
		apply, ok := state.Get[*storepb.Apply](tx, id)
		if !ok || apply.Value.Ended || isPaused(tx) {
			return nil
		}
		decided := false
		if decided, failure = verdict(tx.View, apply.Value.Manifest); !decided || failure != nil {
			return failure
		}
		if secret, failure = open[staged](tx, apply.Record); failure == nil {
			plan, failure = c.enforce(ctx, tx, secret)
		}
		endApply(tx, apply, "")
		return failure
	})
	switch {
	case err == nil:
		c.auditChanges(plan, secret.Caller.AccessorID, commit.Index)
		return nil
	case failure == nil && isPassing(err):
		return err
	}
	return c.undoApply(ctx, id, err)
}

func (c *Controller) enforce(ctx context.Context, tx *store.Tx, secret staged) (structs.Plan, error) {
	want, err := c.providers.check(ctx, secret.Manifest, false)
	if err != nil {
		return structs.Plan{}, err
	}
	r := newReconciler(c.cfg, writingAs(tx, secret.Caller, secret.Author), want)
	maps.Copy(r.generated, secret.Generated)
	if err := r.run(ctx); err != nil {
		return structs.Plan{}, err
	}
	if len(r.unclaimed) > 0 {
		return structs.Plan{}, errors.New("a provider names its targets differently on the leader")
	}
	return r.plan, r.refusal()
}

func (c *Controller) undoApply(ctx context.Context, id string, cause error) error {
	_, err := c.cfg.Store.Update(ctx, "", func(tx *store.Tx) error {
		apply, ok := state.Get[*storepb.Apply](tx, id)
		if !ok || apply.Value.Ended || isPaused(tx) {
			return nil
		}
		for listed := range state.List[*storepb.Delivery](tx.View, "") {
			if d := listed.Value; d.Manifest == apply.Value.Manifest && d.Phase == claiming {
				tx.Record(listed.Kind, listed.ID)
				retire(tx, listed.ID, d, proto.CloneOf(d))
			}
		}
		for owner := range state.List[*storepb.Ownership](tx, "") {
			if owner.Value.Manifest == apply.Value.Manifest && owner.Value.Reserved {
				store.Delete[*storepb.Ownership](tx, owner.ID)
			}
		}
		endApply(tx, apply, errorText(cause))
		return nil
	})
	return err
}

func endApply(tx *store.Tx, apply state.Typed[*storepb.Apply], failure string) {
	ended := &storepb.Apply{Manifest: apply.Value.Manifest, Ended: true, Error: failure}
	store.Put(tx, apply.ID, ended, store.WithSecret(nil), store.Expiring(tx.Now.Add(keepFor)))
}

// auditChanges adds what an apply changed to the record of who asked for it.
func (c *Controller) auditChanges(plan structs.Plan, accessor string, index uint64) {
	for _, change := range plan.Changes {
		event := audit.Event{Accessor: accessor, Operation: "manifest." + string(change.Action), Outcome: "done", Index: index}
		event.Target = plan.Manifest + ": " + change.Kind
		if change.Namespace != "" {
			event.Namespace, event.Path = change.Namespace, change.Name
		} else {
			event.Target += " " + change.Name
		}
		_ = c.cfg.Audit.Record(event) // it is too late to refuse, and the log reports its own faults
	}
}
