package api

import (
	"context"

	"github.com/coffer/coffer/structs"
)

// Self tells who the server takes the caller to be.
func (c *Client) Self(ctx context.Context) (structs.Identity, error) {
	return get[structs.Identity](ctx, c, "/v1/self")
}

// SelfVariables reads the variables along the calling workload's chain, merged.
func (c *Client) SelfVariables(ctx context.Context, q structs.Query) (structs.SelfVariables, structs.QueryMeta, error) {
	return read[structs.SelfVariables](ctx, c, "/v1/self/vars", nil, q)
}

// RenewSelf returns a fresh token for the calling workload, which must be one
// that coffer registered. The client goes on using its old one.
func (c *Client) RenewSelf(ctx context.Context) (structs.WorkloadToken, error) {
	return ask[structs.WorkloadToken](ctx, c, "/v1/self/renew", nil, nil)
}
