package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/coffer/coffer/structs"
)

// RootKeys lists the keyring's keys.
func (c *Client) RootKeys(ctx context.Context, q structs.ListQuery) ([]structs.RootKey, structs.QueryMeta, error) {
	return list[structs.RootKey](ctx, c, "/v1/operator/keyring/keys", q)
}

// RotateRootKey adds a key to the keyring, and returns it.
func (c *Client) RotateRootKey(ctx context.Context, rotation structs.KeyRotation) (structs.RootKey, error) {
	params := url.Values{}
	if rotation.Full {
		params.Set("full", "true")
	}
	if rotation.PublishTime != 0 {
		params.Set("publish_time", strconv.FormatInt(rotation.PublishTime, 10))
	}
	rotated, _, err := write[struct{ Key structs.RootKey }](ctx, c, http.MethodPut, "/v1/operator/keyring/rotate", params, nil)
	return rotated.Key, err
}

// RemoveRootKey removes a key that nothing needs any more.
func (c *Client) RemoveRootKey(ctx context.Context, keyID string) error {
	return remove(ctx, c, "/v1/operator/keyring/key/"+url.PathEscape(keyID))
}
