package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/transport/httpserver"
	"github.com/coffer/coffer/structs"
)

const maxSnapshotSize = 64 << 30

var errSnapshotTooLarge = structs.Errorf(structs.ErrTooLarge, "the backup is over the size limit of %d GiB", maxSnapshotSize>>30)

func (x *exchange) saveSnapshot() error {
	stream := x.newTransfer()
	err := x.Operator.SaveSnapshot(x.ctx, x.call, x.query.Stale, stream)
	if err != nil && stream.begun {
		x.logger.Warn("a backup broke off", "error", err)
		panic(http.ErrAbortHandler) // a proper end would make it look whole
	}
	return err
}

func (x *exchange) restoreSnapshot() error { return x.receiveBackup(x.Operator.RestoreSnapshot) }

// planRestore has a route of its own, as an older server would ignore a parameter and restore.
func (x *exchange) planRestore() error { return x.receiveBackup(x.Operator.PlanRestore) }

func (x *exchange) receiveBackup(use func(context.Context, request.Call, io.Reader, bool) (structs.SnapshotRestore, error)) error {
	revive := x.flag("revive")
	if err := x.faults.Err(); err != nil {
		return err
	}
	if x.r.ContentLength > maxSnapshotSize {
		return errSnapshotTooLarge
	}
	stream := x.newTransfer()
	restored, err := use(x.ctx, x.call, stream, revive)
	if err != nil && stream.begun {
		// A client that is cut off while it sends may never see the reason.
		_, _ = io.Copy(io.Discard, stream)
	}
	httpserver.LimitReply(x.w)
	return x.result(restored, structs.WriteMeta{Index: restored.Index}, err)
}

// transfer is a request's or a reply's body that may take as long as it needs,
// provided that it keeps moving.
type transfer struct {
	w       http.ResponseWriter
	body    io.Reader
	control *http.ResponseController
	begun   bool
}

func (x *exchange) newTransfer() *transfer {
	x.identifyServer()
	return &transfer{w: x.w, body: http.MaxBytesReader(x.w, x.r.Body, maxSnapshotSize), control: http.NewResponseController(x.w)}
}

func (t *transfer) Write(p []byte) (int, error) {
	if !t.begun {
		t.w.Header().Set("Content-Type", "application/octet-stream")
		t.w.Header()["Cache-Control"] = noStore
		_ = t.control.SetReadDeadline(time.Time{})
		t.begun = true
	}
	httpserver.LimitReply(t.w)
	return t.w.Write(p)
}

func (t *transfer) Read(p []byte) (int, error) {
	if !t.begun {
		_ = t.control.SetWriteDeadline(time.Time{})
		t.begun = true
	}
	_ = t.control.SetReadDeadline(time.Now().Add(httpserver.RequestTimeout)) // else the server's own holds
	n, err := t.body.Read(p)
	if errors.Is(err, io.EOF) {
		_ = t.control.SetReadDeadline(time.Time{})
		return n, io.EOF
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return n, errSnapshotTooLarge
	}
	return n, httpserver.BodyError(err)
}
