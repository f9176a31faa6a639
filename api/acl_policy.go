package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Policies lists the ACL policies that the caller may see, without their rules.
func (c *Client) Policies(ctx context.Context, q structs.ListQuery) ([]structs.Policy, structs.QueryMeta, error) {
	return list[structs.Policy](ctx, c, "/v1/acl/policies", q)
}

// SelfPolicies lists the caller's own policies, without their rules.
func (c *Client) SelfPolicies(ctx context.Context) ([]structs.Policy, error) {
	return get[[]structs.Policy](ctx, c, "/v1/acl/policy/self")
}

// Policy reads an ACL policy.
func (c *Client) Policy(ctx context.Context, name string) (structs.Policy, error) {
	return get[structs.Policy](ctx, c, "/v1/acl/policy/"+url.PathEscape(name))
}

// PutPolicy creates or replaces an ACL policy. The server's warnings are in the
// metadata.
func (c *Client) PutPolicy(ctx context.Context, policy structs.Policy) (structs.WriteMeta, error) {
	_, meta, err := write[noBody](ctx, c, http.MethodPut, "/v1/acl/policy/"+url.PathEscape(policy.Name), nil, policy)
	return meta, err
}

// DeletePolicy deletes an ACL policy. An absent one is no error.
func (c *Client) DeletePolicy(ctx context.Context, name string) error {
	return remove(ctx, c, "/v1/acl/policy/"+url.PathEscape(name))
}
