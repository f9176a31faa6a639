package api

import (
	"cmp"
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

// Explain tells whether an access would be allowed, and what decides it. An
// empty namespace in the request stands for the client's.
func (c *Client) Explain(ctx context.Context, access structs.ExplainRequest) (structs.Decision, error) {
	access.Namespace = cmp.Or(access.Namespace, c.namespace)
	return ask[structs.Decision](ctx, c, "/v1/acl/explain", nil, access)
}
