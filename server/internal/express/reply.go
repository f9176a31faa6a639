package express

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// maxPooledSize keeps a rare large reply from holding on to its memory.
const maxPooledSize = 64 << 10

// reply is an [http.ResponseWriter] that sends nothing until the handler has
// returned. Its zero value is ready, and so it is after send.
type reply struct {
	status int
	draft  *draft // taken late, as thousands of requests may be waiting
}

// draft is the memory of a reply.
type draft struct {
	header     http.Header
	body, wire bytes.Buffer
	date       []byte
	dated      int64 // in Unix seconds
}

var drafts = sync.Pool{New: func() any { return &draft{header: http.Header{}} }}

func (r *reply) open() *draft {
	if r.draft == nil {
		r.draft = drafts.Get().(*draft)
	}
	return r.draft
}

func (r *reply) Header() http.Header { return r.open().header }

func (r *reply) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }

func (r *reply) Write(p []byte) (int, error) {
	if r.WriteHeader(http.StatusOK); !allowsBody(r.status) {
		return 0, http.ErrBodyNotAllowed
	}
	return r.open().body.Write(p)
}

func allowsBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}

// send writes the reply. If it is the last, it says so.
func (r *reply) send(to io.Writer, now time.Time, last bool) error {
	d := r.open()
	d.encodeHead(cmp.Or(r.status, http.StatusOK), now, last)
	*r = reply{}
	if d.body.Len() <= maxPooledSize { // a small body is worth a copy, to save a write
		_, _ = d.body.WriteTo(&d.wire)
	}
	for _, part := range [...]*bytes.Buffer{&d.wire, &d.body} {
		if _, err := part.WriteTo(to); err != nil { // which empties it
			return err
		}
	}
	if max(d.wire.Cap(), d.body.Cap()) <= maxPooledSize {
		clear(d.header)
		drafts.Put(d)
	}
	return nil
}

// encodeHead frames the body by the length that it has, whatever the header says.
func (d *draft) encodeHead(status int, now time.Time, last bool) {
	if d.dated != now.Unix() {
		d.date, d.dated = now.UTC().AppendFormat(d.date[:0], http.TimeFormat), now.Unix()
	}
	head := strconv.AppendInt(append(d.wire.AvailableBuffer(), "HTTP/1.1 "...), int64(status), 10)
	head = append(append(head, ' '), http.StatusText(status)...)
	head = append(append(head, "\r\nDate: "...), d.date...)
	if delete(d.header, "Content-Length"); allowsBody(status) {
		head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), int64(d.body.Len()), 10)
	}
	if last {
		head = append(head, "\r\nConnection: close"...)
	}
	d.wire.Write(append(head, "\r\n"...))
	_ = d.header.Write(&d.wire) // a buffer takes everything
	d.wire.WriteString("\r\n")
}
