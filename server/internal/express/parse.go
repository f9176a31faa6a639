package express

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"sync"

	"golang.org/x/net/http/httpguts"
)

const maxRequestSize = 4 << 10

// parser is what [http.ReadRequest] needs to read from memory.
type parser struct {
	source bytes.Reader
	lines  *bufio.Reader
}

var parsers = sync.Pool{New: func() any { return &parser{lines: bufio.NewReaderSize(nil, maxRequestSize)} }}

// parse returns the request that data holds, if that is exactly one plain
// request. If not, it reports whether more data could make it one. The request
// does not refer to data.
func parse(data []byte) (request *http.Request, incomplete bool) {
	end := bytes.Index(data, []byte("\r\n\r\n"))
	if end < 0 {
		return nil, true
	}
	head, body := data[:end+len("\r\n\r\n")], data[end+len("\r\n\r\n"):]

	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.source.Reset(head)
	p.lines.Reset(&p.source)
	request, err := http.ReadRequest(p.lines)
	if err != nil || p.lines.Buffered() > 0 || !isPlain(request) {
		return nil, false
	}
	if request.ContentLength != int64(len(body)) {
		return nil, int64(len(body)) < request.ContentLength && request.ContentLength <= int64(maxRequestSize-len(head))
	}
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(bytes.Clone(body)))
	}
	return request, false
}

// isPlain reports whether an [http.Server] would do nothing with r but call its
// handler, send the reply and keep the connection.
func isPlain(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete:
	default: // POST too, after which the server forgives a blank line
		return false
	}
	for name := range r.Header {
		if name == "Expect" || !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	return r.Proto == "HTTP/1.1" && r.RequestURI[0] == '/' && !r.Close && r.TransferEncoding == nil &&
		r.Host != "" && httpguts.ValidHostHeader(r.Host)
}
