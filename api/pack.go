package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/coffer/coffer/structs"
)

// Packs lists the enabled policy packs.
func (c *Client) Packs(ctx context.Context, q structs.ListQuery) ([]structs.Pack, structs.QueryMeta, error) {
	return list[structs.Pack](ctx, c, "/v1/policy/packs", q)
}

// EnablePack enables a policy pack with the binary that the server has now, or
// replaces its settings.
func (c *Client) EnablePack(ctx context.Context, name string, settings structs.PackSettings) (structs.Pack, error) {
	return put[structs.Pack](ctx, c, "/v1/policy/pack/"+url.PathEscape(name), settings)
}

// DisablePack disables a policy pack, and forgets its settings.
func (c *Client) DisablePack(ctx context.Context, name string) error {
	return remove(ctx, c, "/v1/policy/pack/"+url.PathEscape(name))
}

// CheckPacks runs the enabled policy packs over the stored variables, and returns
// one page of the report. [structs.CheckReport.Add] joins pages. The client's own
// namespace plays no part.
func (c *Client) CheckPacks(ctx context.Context, check structs.CheckRequest) (structs.CheckReport, error) {
	// A set policy takes a whole namespace in one page.
	r := request{method: http.MethodPut, path: "/v1/policy/check", body: check, repeatable: true, wait: structs.MaxWait}
	report, _, err := call[structs.CheckReport](ctx, c, r)
	return report, err
}
