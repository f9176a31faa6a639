package api

import (
	"context"
	"net/http"

	"github.com/coffer/coffer/structs"
)

// TrustChange returns the newest change of the seal key or the peer TLS mode.
// Once it is done, its To is what the cluster uses.
func (c *Client) TrustChange(ctx context.Context) (structs.TrustChange, error) {
	return get[structs.TrustChange](ctx, c, "/v1/operator/trust")
}

// RotateSealKey starts a rotation, or returns the one that is under way. The
// servers carry it out by themselves; [Client.TrustChange] follows it.
func (c *Client) RotateSealKey(ctx context.Context, rotation structs.SealRotation) (structs.TrustChange, error) {
	return put[structs.TrustChange](ctx, c, "/v1/operator/seal/rotate", rotation)
}

// ChangePeerTLS plans a change of mode, or starts it as [Client.RotateSealKey] does.
func (c *Client) ChangePeerTLS(ctx context.Context, change structs.PeerTLSChange) (structs.TrustChange, error) {
	return ask[structs.TrustChange](ctx, c, "/v1/operator/peer-tls", nil, change)
}

// ReplaceAPIAuthority gives the servers that run with --tls-auto a new CA, and
// returns its PEM. New connections, this client's too, need that from then on.
func (c *Client) ReplaceAPIAuthority(ctx context.Context) ([]byte, error) {
	answer, err := c.send(ctx, request{method: http.MethodPut, path: "/v1/operator/ca/replace"})
	if err != nil {
		return nil, err
	}
	return answer.body, nil
}
