package api

import (
	"context"

	"github.com/coffer/coffer/structs"
)

// ImportToken stores an ACL token from elsewhere with its own accessor, secret
// and times. It replaces a token with the same accessor and secret, and fails
// with [structs.ErrConflict] if another token has one of the two.
func (c *Client) ImportToken(ctx context.Context, token structs.Token) (structs.Token, error) {
	return put[structs.Token](ctx, c, "/v1/acl/tokens/import", token)
}
