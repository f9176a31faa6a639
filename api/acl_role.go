package api

import (
	"context"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Roles lists the ACL roles that the caller may see.
func (c *Client) Roles(ctx context.Context, q structs.ListQuery) ([]structs.Role, structs.QueryMeta, error) {
	return list[structs.Role](ctx, c, "/v1/acl/roles", q)
}

// Role reads an ACL role by its ID.
func (c *Client) Role(ctx context.Context, id string) (structs.Role, error) {
	return get[structs.Role](ctx, c, "/v1/acl/role/"+url.PathEscape(id))
}

// RoleByName reads an ACL role by its name.
func (c *Client) RoleByName(ctx context.Context, name string) (structs.Role, error) {
	return get[structs.Role](ctx, c, "/v1/acl/role/name/"+url.PathEscape(name))
}

// CreateRole creates an ACL role, and returns it with its ID.
func (c *Client) CreateRole(ctx context.Context, role structs.Role) (structs.Role, error) {
	return put[structs.Role](ctx, c, "/v1/acl/role", role)
}

// UpdateRole replaces the role with role's ID.
func (c *Client) UpdateRole(ctx context.Context, role structs.Role) (structs.Role, error) {
	return put[structs.Role](ctx, c, "/v1/acl/role/"+url.PathEscape(role.ID), role)
}

// DeleteRole deletes an ACL role. The tokens that hold it lose it.
func (c *Client) DeleteRole(ctx context.Context, id string) error {
	return remove(ctx, c, "/v1/acl/role/"+url.PathEscape(id))
}
