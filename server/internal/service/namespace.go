package service

import (
	"context"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// ListNamespaces returns the namespaces that the caller has any right in.
func (s *Service) ListNamespaces(ctx context.Context, call Call, q structs.ListQuery) ([]structs.Namespace, structs.QueryMeta, error) {
	return Read(ctx, s, call, Operation{Name: "namespace.list", Permit: anyone}, q.Query, func(r *Reading) ([]structs.Namespace, error) {
		return listRecords(ctx, r, q, func(stored state.Typed[*storepb.Namespace]) (structs.Namespace, bool) {
			return namespaceOf(r.View, stored), r.Caller.SeesNamespace(stored.ID)
		})
	})
}

// ReadNamespace returns one namespace.
func (s *Service) ReadNamespace(ctx context.Context, call Call, name string, q structs.Query) (structs.Namespace, structs.QueryMeta, error) {
	op := Operation{Name: "namespace.read", Key: structs.Key{Namespace: name}, Permit: func(c *auth.Caller) error {
		if !c.SeesNamespace(name) {
			return auth.Denied("this needs a right in the namespace")
		}
		return nil
	}}
	return Read(ctx, s, call, op, q, func(r *Reading) (structs.Namespace, error) {
		stored, err := Find[*storepb.Namespace](r, "namespace", name)
		if err != nil {
			return structs.Namespace{}, err
		}
		return namespaceOf(r.View, stored), nil
	})
}

// PutNamespace creates or updates a namespace.
func (s *Service) PutNamespace(ctx context.Context, call Call, namespace structs.Namespace) (structs.WriteMeta, error) {
	op := Operation{Name: "namespace.put", Key: structs.Key{Namespace: namespace.Name}, Permit: Management}
	return s.Write(ctx, call, op, func(w *Writing) error { return StoreNamespace(w.Tx, namespace) })
}

// DeleteNamespace removes a namespace that holds no variables, with what was
// soft-deleted in it.
func (s *Service) DeleteNamespace(ctx context.Context, call Call, name string) (structs.WriteMeta, error) {
	op := Operation{Name: "namespace.delete", Key: structs.Key{Namespace: name}, Permit: Management}
	return s.Write(ctx, call, op, func(w *Writing) error { return RemoveNamespace(w.Tx, name) })
}

// StoreNamespace validates a namespace and writes it.
func StoreNamespace(tx *store.Tx, n structs.Namespace) error {
	if err := n.Validate(); err != nil {
		return err
	}
	body := &storepb.Namespace{Description: n.Description, Meta: n.Meta, HistoryVersions: structs.DefaultHistoryVersions}
	if old, ok := state.Get[*storepb.Namespace](tx, n.Name); ok {
		body.HistoryVersions, body.QuotaBytes = old.Value.HistoryVersions, old.Value.QuotaBytes
	}
	if n.HistoryVersions != nil {
		body.HistoryVersions = uint32(*n.HistoryVersions) // validated
	}
	if n.QuotaBytes != nil {
		body.QuotaBytes = *n.QuotaBytes
	}
	store.Put(tx, n.Name, body)
	return nil
}

// RemoveNamespace deletes a namespace and ends its workloads, so that one made
// later under the same name is not open to them.
func RemoveNamespace(tx *store.Tx, name string) error {
	if name == structs.DefaultNamespace {
		return invalid("the default namespace cannot be deleted")
	}
	if _, ok := state.Get[*storepb.Namespace](tx, name); !ok {
		return notFound("namespace", name)
	}
	for workload := range state.List[*storepb.Workload](tx, "") {
		if workload.Value.Namespace == name {
			store.Delete[*storepb.Workload](tx, workload.ID)
		}
	}
	store.Delete[*storepb.Namespace](tx, name)
	tx.ChangesRules()
	return nil
}

// namespaceOf converts a stored namespace.
func namespaceOf(view *state.View, stored state.Typed[*storepb.Namespace]) structs.Namespace {
	n := stored.Value
	return structs.Namespace{
		Name: stored.ID, Description: n.Description, Meta: n.Meta,
		HistoryVersions: new(int(n.HistoryVersions)), QuotaBytes: new(n.QuotaBytes), UsedBytes: view.Usage(stored.ID).Bytes,
		Revision: revisionOf(stored.Record),
	}
}
