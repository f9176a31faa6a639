package api

import (
	"context"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Grantees returns everyone who has a capability ("list", "read", "write" or
// "destroy") on a path. It needs a management token.
func (c *Client) Grantees(ctx context.Context, path, capability string) ([]structs.Grantee, error) {
	params := url.Values{"path": {path}, "capability": {capability}}
	grantees, _, err := read[[]structs.Grantee](ctx, c, "/v1/acl/who", params, structs.Query{})
	return grantees, err
}
