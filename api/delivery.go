package api

import (
	"context"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Deliveries lists the journal.
func (c *Client) Deliveries(ctx context.Context, q structs.DeliveryQuery) ([]structs.Delivery, structs.QueryMeta, error) {
	return read[[]structs.Delivery](ctx, c, "/v1/deliveries", url.Values{"manifest": {q.Manifest}}, q.Query)
}

// AbandonDelivery drops a deletion debt, and leaves its target as it may be.
func (c *Client) AbandonDelivery(ctx context.Context, id string) error {
	return remove(ctx, c, "/v1/delivery/"+url.PathEscape(id))
}

// ResumeDeliveries ends the pause that follows a restore or a recovery. Every
// target is then given its variable's restored value.
func (c *Client) ResumeDeliveries(ctx context.Context) error {
	_, err := put[noBody](ctx, c, "/v1/deliveries/resume", nil)
	return err
}
