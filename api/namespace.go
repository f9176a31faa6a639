package api

import (
	"context"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Namespaces lists the namespaces that the caller may see.
func (c *Client) Namespaces(ctx context.Context, q structs.ListQuery) ([]structs.Namespace, structs.QueryMeta, error) {
	return list[structs.Namespace](ctx, c, "/v1/namespaces", q)
}

// Namespace reads a namespace.
func (c *Client) Namespace(ctx context.Context, name string) (structs.Namespace, error) {
	return get[structs.Namespace](ctx, c, "/v1/namespace/"+url.PathEscape(name))
}

// PutNamespace creates or updates a namespace.
func (c *Client) PutNamespace(ctx context.Context, namespace structs.Namespace) error {
	_, err := put[noBody](ctx, c, "/v1/namespace", namespace)
	return err
}

// DeleteNamespace deletes a namespace that holds no variables.
func (c *Client) DeleteNamespace(ctx context.Context, name string) error {
	return remove(ctx, c, "/v1/namespace/"+url.PathEscape(name))
}
