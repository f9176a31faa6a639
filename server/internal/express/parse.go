package express

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	maxRequestSize = 4 << 10
	maxFields      = 24
	lineEnd        = "\r\n"
	headEnd        = lineEnd + lineEnd
)

// parser reads plain requests: those that can be read in only one way, and with
// which an [http.Server] would do nothing but call its handler, send the reply
// and keep the connection. Each takes the place of the one before.
type parser struct {
	blank, request http.Request
	values         []string // of the header
}

func newParser(ctx context.Context, remote string) *parser {
	blank := http.Request{Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Body: http.NoBody, RemoteAddr: remote}
	return &parser{blank: *blank.WithContext(ctx)}
}

// parse returns the request that data holds, if that is exactly one plain
// request. If not, it reports whether more data could make it one. The request
// does not refer to data.
func (p *parser) parse(data []byte) (request *http.Request, incomplete bool) {
	end := bytes.Index(data, []byte(headEnd))
	if end < 0 {
		return nil, true
	}
	p.request, p.values = p.blank, p.values[:0]
	clear(p.request.Header)
	r, body := &p.request, data[end+len(headEnd):]
	line, fields, _ := strings.Cut(string(data[:end]), lineEnd)
	if !p.readLine(line) || !p.readFields(fields) {
		return nil, false
	}
	if missing := int(r.ContentLength) - len(body); missing != 0 {
		return nil, missing > 0 && len(data)+missing <= maxRequestSize
	}
	if len(body) > 0 {
		r.Body = io.NopCloser(bytes.NewReader(bytes.Clone(body)))
	}
	return r, false
}

func (p *parser) readLine(line string) bool {
	method, rest, _ := strings.Cut(line, " ")
	target, proto, _ := strings.Cut(rest, " ")
	switch method {
	case http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete:
	default: // POST too, after which the server forgives a blank line
		return false
	}
	location, err := url.ParseRequestURI(target)
	p.request.Method, p.request.RequestURI, p.request.URL = method, target, location
	return err == nil && target[0] == '/' && proto == p.request.Proto
}

func (p *parser) readFields(fields string) bool {
	r := &p.request
	for field := range strings.SplitSeq(fields, lineEnd) {
		name, value, ok := strings.Cut(field, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return false
		}
		name, value = http.CanonicalHeaderKey(name), strings.Trim(value, " \t")
		n := len(p.values)
		if r.Header[name] != nil || n == maxFields || !p.understand(name, value) {
			return false
		}
		p.values = append(p.values, value)
		r.Header[name] = p.values[n : n+1 : n+1]
	}
	r.Host = r.Header.Get("Host")
	delete(r.Header, "Host")
	return r.Host != "" && httpguts.ValidHostHeader(r.Host)
}

// understand takes note of a field, and reports whether the request is still plain.
func (p *parser) understand(name, value string) bool {
	switch name {
	case "Content-Length":
		length, err := strconv.ParseUint(value, 10, 16)
		p.request.ContentLength = int64(length)
		return err == nil
	case "Connection":
		return strings.EqualFold(value, "keep-alive")
	case "Expect", "Pragma", "Trailer", "Transfer-Encoding":
		return false
	}
	return true
}
