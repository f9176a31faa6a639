package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/coffer/coffer/internal/backup"
	"github.com/coffer/coffer/structs"
)

const snapshotPath = "/v1/operator/snapshot"

// SaveSnapshot streams an encrypted backup to w. What w received is a whole
// backup only if the error is nil.
func (c *Client) SaveSnapshot(ctx context.Context, w io.Writer, r structs.SnapshotRequest) (structs.SnapshotInfo, error) {
	params := url.Values{}
	if r.Stale {
		params.Set("stale", "true")
	}
	answer, err := download(ctx, c, snapshotPath, params)
	if err != nil {
		return structs.SnapshotInfo{}, err
	}
	if answer.stream == nil {
		return structs.SnapshotInfo{}, errors.New("the server sent no backup")
	}
	defer answer.stream.Close()
	file, err := backup.Open(io.TeeReader(answer.stream, w))
	if err == nil {
		err = file.Check()
	}
	if err != nil {
		return structs.SnapshotInfo{}, fmt.Errorf("no whole backup was saved: %w", err)
	}
	return file.Info, nil
}

// RestoreSnapshot replaces all of the cluster's data, tokens included, with the
// backup in r. Its size is -1 if unknown.
func (c *Client) RestoreSnapshot(ctx context.Context, r io.Reader, size int64) (structs.SnapshotRestore, error) {
	restored, _, err := upload[structs.SnapshotRestore](ctx, c, snapshotPath, nil, r, size)
	return restored, err
}
