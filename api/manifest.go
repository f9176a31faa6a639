package api

import (
	"context"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Plan tells what applying a manifest would change. It contacts no destination.
func (c *Client) Plan(ctx context.Context, r structs.PlanRequest) (structs.Plan, error) {
	return ask[structs.Plan](ctx, c, "/v1/manifests/plan", nil, r)
}

// Apply applies a manifest or a saved plan. If it has targets to claim, the
// servers carry on after the reply: follow it with [Client.ApplyStatus].
func (c *Client) Apply(ctx context.Context, r structs.ApplyRequest) (structs.ApplyStatus, error) {
	return put[structs.ApplyStatus](ctx, c, "/v1/manifests/apply", r)
}

// ApplyStatus tells how far an apply has come.
func (c *Client) ApplyStatus(ctx context.Context, id string) (structs.ApplyStatus, error) {
	return get[structs.ApplyStatus](ctx, c, "/v1/manifests/apply/"+url.PathEscape(id))
}
