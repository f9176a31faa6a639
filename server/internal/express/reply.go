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

// reply is an [http.ResponseWriter] that sends everything in one write, after
// the handler has returned. Its zero value is ready, and so it is after send.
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
	_, err := to.Write(d.encode(cmp.Or(r.status, http.StatusOK), now, last))
	if *r = (reply{}); d.wire.Cap() <= maxPooledSize {
		clear(d.header)
		d.body.Reset()
		d.wire.Reset()
		drafts.Put(d)
	}
	return err
}

// encode frames the body by the length that it has, whatever the header says.
func (d *draft) encode(status int, now time.Time, last bool) []byte {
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
	d.wire.Write(d.body.Bytes())
	return d.wire.Bytes()
}
