package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/coffer/coffer/structs"
)

// Keys lists the keyring's keys.
func (c *Client) Keys(ctx context.Context) ([]structs.RootKey, error) {
	return get[[]structs.RootKey](ctx, c, "/v1/operator/keyring/keys")
}

// RotateKey adds a key to the keyring, and returns it.
func (c *Client) RotateKey(ctx context.Context, rotation structs.KeyRotation) (structs.RootKey, error) {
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

// RemoveKey removes a key that nothing needs any more.
func (c *Client) RemoveKey(ctx context.Context, keyID string) error {
	return remove(ctx, c, "/v1/operator/keyring/key/"+url.PathEscape(keyID))
}
