package api

import (
	"context"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Bootstrap creates a cluster's first management token. It works once, and
// sends no token.
func (c *Client) Bootstrap(ctx context.Context, bootstrap structs.BootstrapRequest) (structs.Token, error) {
	return put[structs.Token](ctx, c.WithToken(""), "/v1/acl/bootstrap", bootstrap)
}

// Tokens lists ACL tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context, q structs.ListQuery) ([]structs.Token, structs.QueryMeta, error) {
	return list[structs.Token](ctx, c, "/v1/acl/tokens", q)
}

// Token reads an ACL token, secret included.
func (c *Client) Token(ctx context.Context, accessorID string) (structs.Token, error) {
	return get[structs.Token](ctx, c, "/v1/acl/token/"+url.PathEscape(accessorID))
}

// SelfToken reads the caller's own ACL token.
func (c *Client) SelfToken(ctx context.Context) (structs.Token, error) {
	return get[structs.Token](ctx, c, "/v1/acl/token/self")
}

// CreateToken creates an ACL token, and returns it with its accessor and secret.
func (c *Client) CreateToken(ctx context.Context, token structs.Token) (structs.Token, error) {
	return put[structs.Token](ctx, c, "/v1/acl/token", token)
}

// UpdateToken replaces the name, type, policies and roles of the token with
// token's AccessorID. Its secret stays the same.
func (c *Client) UpdateToken(ctx context.Context, token structs.Token) (structs.Token, error) {
	return put[structs.Token](ctx, c, "/v1/acl/token/"+url.PathEscape(token.AccessorID), token)
}

// DeleteToken revokes an ACL token.
func (c *Client) DeleteToken(ctx context.Context, accessorID string) error {
	return remove(ctx, c, "/v1/acl/token/"+url.PathEscape(accessorID))
}

// ImportToken stores an ACL token from elsewhere with its own accessor, secret
// and times. It replaces a token with the same accessor and secret, and fails
// with [structs.ErrConflict] if another token has one of the two.
func (c *Client) ImportToken(ctx context.Context, token structs.Token) (structs.Token, error) {
	return put[structs.Token](ctx, c, "/v1/acl/tokens/import", token)
}

// RecoverToken makes a new management token for a holder of the seal key. It
// sends no token.
func (c *Client) RecoverToken(ctx context.Context, recovery structs.TokenRecovery) (structs.Token, error) {
	return put[structs.Token](ctx, c.WithToken(""), "/v1/acl/recover", recovery)
}
