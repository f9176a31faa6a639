package api

import (
	"context"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// RegisterWorkload gives a workload in the client's namespace an identity.
func (c *Client) RegisterWorkload(ctx context.Context, spec structs.WorkloadSpec) (structs.WorkloadToken, error) {
	return put[structs.WorkloadToken](ctx, c, "/v1/workloads", spec)
}

// Workloads lists registered workloads.
func (c *Client) Workloads(ctx context.Context, q structs.ListQuery) ([]structs.Workload, structs.QueryMeta, error) {
	return list[structs.Workload](ctx, c, "/v1/workloads", q)
}

// StopWorkload ends a workload. Its tokens are refused from then on.
func (c *Client) StopWorkload(ctx context.Context, id string) error {
	return remove(ctx, c, "/v1/workload/"+url.PathEscape(id))
}
