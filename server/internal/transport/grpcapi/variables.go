package grpcapi

import (
	"cmp"
	"context"
	"errors"

	"github.com/coffer/coffer/api/rpc"
	"github.com/coffer/coffer/server/internal/budget"
	"github.com/coffer/coffer/server/internal/feature/access"
	"github.com/coffer/coffer/server/internal/feature/usage"
	"github.com/coffer/coffer/server/internal/feature/variables"
	"github.com/coffer/coffer/structs"
)

// variablesServer implements coffer.v1.Variables.
type variablesServer struct {
	rpc.UnimplementedVariablesServer
	variables *variables.Service
	access    *access.Service
	usage     *usage.Service

	announcements budget.Shared[announcement]
}

func (v *variablesServer) Read(ctx context.Context, r *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	var found variables.Variable
	var err error
	if q := (structs.Query{Stale: r.Stale, Resolve: r.Resolve}); r.Version != nil {
		found, _, err = v.variables.ReadVersion(ctx, callOf(ctx), keyOf(r), *r.Version, q)
	} else {
		found, _, err = v.variables.ReadVariable(ctx, callOf(ctx), keyOf(r), q)
	}
	if err != nil {
		return nil, err
	}
	variable, err := fromVariable(found)
	return &rpc.ReadResponse{Variable: variable}, err
}

func (v *variablesServer) List(ctx context.Context, r *rpc.ListRequest) (*rpc.ListResponse, error) {
	entries, meta, err := v.variables.ListVariables(ctx, callOf(ctx), structs.ListQuery{
		Query: structs.Query{Stale: r.Stale}, Namespace: cmp.Or(r.Namespace, structs.DefaultNamespace),
		Prefix: r.Prefix, Filter: r.Filter, PerPage: int(min(cmp.Or(r.PerPage, maxPageEntries), maxPageEntries)), NextToken: r.NextToken, Reverse: r.Reverse,
	})
	return pageOf(entries, meta), err
}

func (v *variablesServer) Upsert(ctx context.Context, r *rpc.UpsertRequest) (*rpc.WriteResponse, error) {
	content := structs.Content{Items: r.Items, Binary: r.Binary, JSON: r.Json, References: r.References}
	return written(v.variables.PutVariable(ctx, callOf(ctx), keyOf(r), content, variables.Conditions{CAS: r.Cas, LockID: r.LockId, Force: r.Force}))
}

func (v *variablesServer) Delete(ctx context.Context, r *rpc.DeleteRequest) (*rpc.WriteResponse, error) {
	meta, err := v.variables.DeleteVariable(ctx, callOf(ctx), keyOf(r), variables.Conditions{CAS: r.Cas, Force: r.Force}, r.Soft)
	return &rpc.WriteResponse{Index: meta.Index}, err
}

// Watch is a run of blocking queries, so each message is authorized by itself.
func (v *variablesServer) Watch(r *rpc.WatchRequest, stream rpc.Variables_WatchServer) error {
	ctx := stream.Context()
	call, q := callOf(ctx), structs.Query{Stale: r.Stale, WaitIndex: r.Index, Resolve: r.Resolve}
	call.SharesContent = true
	for saidAbsent := false; ; {
		look, done := context.WithCancel(ctx) // the stream outlasts what one look reserves
		found, meta, err := v.variables.ReadVariable(look, call, keyOf(r), q)
		done()
		absent := errors.Is(err, structs.ErrNotFound)
		if err != nil && !absent {
			return err
		}
		if meta.Index <= q.WaitIndex {
			continue
		}
		if q.WaitIndex = meta.Index; absent && saidAbsent {
			continue
		}
		if saidAbsent = absent; absent {
			err = stream.Send(&rpc.WatchResponse{Index: meta.Index})
		} else {
			err = v.announce(stream, found, meta.Index)
		}
		if err != nil {
			return err
		}
	}
}

func (v *variablesServer) Patch(ctx context.Context, r *rpc.PatchRequest) (*rpc.WriteResponse, error) {
	patch := structs.Patch{Items: map[string]*string{}, Binary: r.Binary, JSON: r.Json, References: r.References}
	for _, name := range r.Remove {
		patch.Items[name] = nil
	}
	for name, value := range r.Items {
		if _, removed := patch.Items[name]; removed {
			return nil, structs.Errorf(structs.ErrInvalid, "item %.128q is both set and removed", name)
		}
		patch.Items[name] = &value
	}
	return written(v.variables.PatchVariable(ctx, callOf(ctx), keyOf(r), patch, variables.Conditions{CAS: r.Cas, LockID: r.LockId, Force: r.Force}))
}

func (v *variablesServer) Transact(ctx context.Context, r *rpc.TransactRequest) (*rpc.TransactResponse, error) {
	var txn structs.Txn
	for _, op := range r.Ops {
		txn.Ops = append(txn.Ops, structs.TxnOp{
			Op: structs.TxnVerb(op.Op), Namespace: op.Namespace, Path: op.Path,
			Content: structs.Content{Items: op.Items, Binary: op.Binary, JSON: op.Json, References: op.References},
			CAS:     op.Cas, Soft: op.Soft, Force: op.Force,
		})
	}
	result, meta, err := v.variables.Transact(ctx, callOf(ctx), structs.DefaultNamespace, txn)
	response := &rpc.TransactResponse{Index: meta.Index, Warnings: meta.Warnings}
	for _, entry := range result.Results {
		response.Results = append(response.Results, fromMetadata(entry))
	}
	return response, err
}

func (v *variablesServer) History(ctx context.Context, r *rpc.HistoryRequest) (*rpc.HistoryResponse, error) {
	versions, _, err := v.variables.History(ctx, callOf(ctx), keyOf(r), structs.Query{Stale: r.Stale})
	response := &rpc.HistoryResponse{}
	for _, version := range versions {
		response.Versions = append(response.Versions, &rpc.HistoryResponse_Version{
			ModifyIndex: version.ModifyIndex, ModifyTime: version.ModifyTime, Deleted: version.Deleted,
			Author: version.Author, AuthorName: version.AuthorName,
		})
	}
	return response, err
}

func (v *variablesServer) Rollback(ctx context.Context, r *rpc.RollbackRequest) (*rpc.WriteResponse, error) {
	return written(v.variables.Rollback(ctx, callOf(ctx), keyOf(r), r.Version, variables.Conditions{CAS: r.Cas, LockID: r.LockId, Force: r.Force}))
}

func (v *variablesServer) Explain(ctx context.Context, r *rpc.ExplainRequest) (*rpc.ExplainResponse, error) {
	key := keyOf(r)
	decision, _, err := v.access.Explain(ctx, callOf(ctx), structs.ExplainRequest{
		Namespace: key.Namespace, Path: key.Path, Capability: r.Capability,
		AccessorID: r.AccessorId, WorkloadID: r.WorkloadId, Token: r.Token,
	})
	response := &rpc.ExplainResponse{Allowed: decision.Allowed, Reason: decision.Reason, ImplicitPath: decision.ImplicitPath}
	if rule := decision.Rule; rule != nil {
		response.Rule = &rpc.ExplainResponse_Rule{Policies: rule.Policies, Namespace: rule.Namespace, Path: rule.Path, Capabilities: rule.Capabilities}
	}
	return response, err
}

// keyed is a request that names a variable.
type keyed interface {
	GetNamespace() string
	GetPath() string
}

func keyOf(r keyed) structs.Key {
	return structs.Key{Namespace: cmp.Or(r.GetNamespace(), structs.DefaultNamespace), Path: r.GetPath()}
}

func fromMetadata(m structs.VariableMetadata) *rpc.Variable {
	return &rpc.Variable{
		Namespace: m.Namespace, Path: m.Path, ManagedBy: m.ManagedBy,
		CreateIndex: m.CreateIndex, CreateTime: m.CreateTime, ModifyIndex: m.ModifyIndex, ModifyTime: m.ModifyTime,
	}
}

func fromVariable(v variables.Variable) (*rpc.Variable, error) {
	content, err := v.Decode()
	converted := fromMetadata(v.VariableMetadata)
	converted.Items, converted.Binary, converted.Json = content.Items, content.Binary, content.JSON
	converted.References, converted.Resolved = content.References, content.Resolved
	return converted, err
}

func written(v variables.Variable, meta structs.WriteMeta, err error) (*rpc.WriteResponse, error) {
	if err != nil {
		return nil, err
	}
	variable, err := fromVariable(v)
	return &rpc.WriteResponse{Variable: variable, Index: meta.Index, Warnings: meta.Warnings}, err
}
