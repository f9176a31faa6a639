package httpapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coffer/coffer/server/internal/transport/httpserver"
	"github.com/coffer/coffer/structs"
)

// minCompressedSize is where compressing starts to pay.
const minCompressedSize = 16 << 10

// Header values that many replies share.
var (
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}
	// serverMark tells a client that coffer answered, and no gateway or default backend.
	serverMark = []string{"1"}
	zeroValue  = []string{"0"}
	boolValue  = map[bool][]string{true: {"true"}, false: {"false"}}
)

// answer replies to a read.
func (x *exchange) answer(value any, meta structs.QueryMeta, err error) error {
	x.setQueryMeta(meta)
	return x.plainly(value, err)
}

// result replies to a write that returns an object.
func (x *exchange) result(value any, meta structs.WriteMeta, err error) error {
	return x.plainly(value, x.done(meta, err))
}

// done replies to a write that returns nothing.
func (x *exchange) done(meta structs.WriteMeta, err error) error {
	x.setWriteMeta(meta)
	return err
}

// plainly replies to an operation that has no one index.
func (x *exchange) plainly(value any, err error) error {
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, value)
}

// The header map is written directly, to keep Nomad's spelling of the names.

func (x *exchange) identifyServer() {
	header := x.w.Header()
	header["X-Coffer-Server"], header["X-Coffer-Cluster"] = serverMark, []string{x.Road.Store.Node.ClusterID()}
}

func (x *exchange) setIndex(index uint64) {
	x.w.Header()["X-Nomad-Index"] = []string{strconv.FormatUint(index, 10)}
}

func (x *exchange) setQueryMeta(meta structs.QueryMeta) {
	if meta.Index == 0 {
		return
	}
	x.setIndex(meta.Index)
	header, contact := x.w.Header(), zeroValue
	if meta.LastContact >= time.Millisecond {
		contact = []string{strconv.FormatInt(meta.LastContact.Milliseconds(), 10)}
	}
	header["X-Nomad-KnownLeader"], header["X-Nomad-LastContact"] = boolValue[meta.KnownLeader], contact //nolint:staticcheck // see above
	if meta.NextToken != "" {
		header["X-Nomad-NextToken"] = []string{meta.NextToken} //nolint:staticcheck // see above
	}
}

func (x *exchange) setWriteMeta(meta structs.WriteMeta) {
	if meta.Index != 0 {
		x.setIndex(meta.Index)
	}
	for _, warning := range meta.Warnings {
		x.w.Header().Add("X-Coffer-Warning", strings.ReplaceAll(url.PathEscape(warning), "%20", " "))
	}
}

func (x *exchange) sendJSON(status int, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		x.sendEncoded(status, body)
	}
	return err
}

func (x *exchange) sendEncoded(status int, body []byte) {
	if x.params.Has("pretty") {
		var indented bytes.Buffer
		if json.Indent(&indented, body, "", "    ") == nil {
			body = append(indented.Bytes(), '\n')
		}
	}
	x.send(status, jsonType, body)
}

func (x *exchange) send(status int, contentType []string, body []byte) {
	if len(body) >= minCompressedSize {
		httpserver.LimitReply(x.w)
		if strings.Contains(x.r.Header.Get("Accept-Encoding"), "gzip") {
			x.w.Header().Set("Content-Encoding", "gzip")
			body = compress(body)
		}
	}
	x.sendParts(status, contentType, body)
}

// sendParts sends a body as it is.
func (x *exchange) sendParts(status int, contentType []string, parts ...[]byte) {
	if x.call.Waiter != nil {
		x.identifyServer()
	}
	header, size := x.w.Header(), 0
	for _, part := range parts {
		size += len(part)
	}
	header["Content-Type"], header["Content-Length"] = contentType, []string{strconv.Itoa(size)}
	if header["Cache-Control"] == nil {
		header["Cache-Control"] = noStore
	}
	x.w.WriteHeader(status)
	for _, part := range parts {
		_, _ = x.w.Write(part) // a client that has gone cannot be told
	}
}

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

func compress(body []byte) []byte {
	var out bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&out)
	_, _ = w.Write(body) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

var textType = []string{"text/plain; charset=utf-8"}

func (x *exchange) fail(err error) {
	if conflict, ok := errors.AsType[*structs.ConflictError](err); ok {
		x.setIndex(conflict.Current.ModifyIndex)
		_ = x.sendJSON(http.StatusConflict, conflict.Current) // it always encodes
		return
	}
	if conflicts, ok := errors.AsType[*structs.TxnConflictError](err); ok {
		_ = x.sendJSON(http.StatusConflict, conflicts)
		return
	}
	httpserver.SetRetryAfter(x.w, err)
	status := httpserver.StatusOf(err)
	if status == http.StatusInternalServerError {
		x.logger.Error("request failed", "method", x.r.Method, "route", cmp.Or(x.r.Pattern, variableRoute), "error", err)
	}
	x.w.Header().Set("X-Content-Type-Options", "nosniff")
	x.send(status, textType, []byte(err.Error()))
}
