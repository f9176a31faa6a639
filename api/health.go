package api

import "context"

// Health returns nil if one of the servers can serve a consistent read. It
// sends no token.
func (c *Client) Health(ctx context.Context) error {
	_, err := get[noBody](ctx, c.WithToken(""), "/v1/status/health")
	return err
}
