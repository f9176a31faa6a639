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
	header http.Header
	status int
	body   *bytes.Buffer // taken late, as thousands of requests may be waiting
	date   []byte
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func release(buffer *bytes.Buffer) {
	if buffer.Reset(); buffer.Cap() <= maxPooledSize {
		buffers.Put(buffer)
	}
}

func (r *reply) Header() http.Header {
	if r.header == nil {
		r.header = http.Header{}
	}
	return r.header
}

func (r *reply) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }

func (r *reply) Write(p []byte) (int, error) {
	if r.WriteHeader(http.StatusOK); r.status == http.StatusNoContent || r.status == http.StatusNotModified {
		return 0, http.ErrBodyNotAllowed
	}
	if r.body == nil {
		r.body = buffers.Get().(*bytes.Buffer)
	}
	return r.body.Write(p)
}

func (r *reply) setDate(now time.Time) { r.date = now.UTC().AppendFormat(r.date[:0], http.TimeFormat) }

// send frames the reply by the length that it has, whatever its header says.
func (r *reply) send(to io.Writer, last bool) error {
	_, bodiless := r.Write(nil)
	out := buffers.Get().(*bytes.Buffer)
	defer release(out)

	head := strconv.AppendInt(append(out.AvailableBuffer(), "HTTP/1.1 "...), int64(r.status), 10)
	head = append(append(head, ' '), http.StatusText(r.status)...)
	head = append(append(head, "\r\nDate: "...), r.date...)
	if bodiless == nil {
		head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), int64(r.body.Len()), 10)
	}
	if last {
		head = append(head, "\r\nConnection: close"...)
	}
	out.Write(append(head, "\r\n"...))
	delete(r.header, "Content-Length")
	_ = r.header.Write(out) // a buffer takes everything
	out.WriteString("\r\n")
	if bodiless == nil {
		out.Write(r.body.Bytes())
		release(r.body)
	}

	clear(r.header)
	r.status, r.body = 0, nil
	_, err := to.Write(out.Bytes())
	return err
}
