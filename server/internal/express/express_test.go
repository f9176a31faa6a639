package express

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coffer/coffer/internal/testpki"
)

const patience = time.Minute

// fixture is a lane on loopback that takes every path but /other.
type fixture struct {
	*Lane
	address string
	open    atomic.Int64
}

func newServer(handler http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler: handler, ErrorLog: log.New(io.Discard, "", 0),
		ReadHeaderTimeout: patience, WriteTimeout: patience, IdleTimeout: patience,
	}
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func start(t testing.TB, server *http.Server, listener net.Listener) *fixture {
	f := &fixture{address: listener.Addr().String()}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		f.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	f.Lane = New(Config{Server: server, Takes: func(r *http.Request) bool { return r.URL.Path != "/other" }, ReplyTimeout: patience})
	served := make(chan error)
	go func() { served <- f.Serve(listener) }()
	t.Cleanup(func() {
		f.Shutdown(context.Background())
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("Serve returned %v", err)
		}
	})
	return f
}

// echo tells all that it can see of a request, and who called it.
func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Note", "one\r\nInjected: two")
	if _, inLane := w.(*reply); inLane {
		w.Header().Set("Lane", "yes")
	}
	switch r.URL.Path {
	case "/nothing":
		return
	case "/204":
		w.WriteHeader(http.StatusNoContent)
	case "/404":
		w.WriteHeader(http.StatusNotFound)
	}
	fmt.Fprintf(w, "%s %q %q %q %d %q %v", r.Method, r.URL, r.Host, r.Header, r.ContentLength, body, err)
}

type client struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func dial(t testing.TB, address string, pieces ...string) *client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return newClient(t, conn, pieces...)
}

func newClient(t testing.TB, conn net.Conn, pieces ...string) *client {
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	c := &client{conn, t, bufio.NewReader(conn)}
	c.send(pieces...)
	return c
}

func (c *client) send(pieces ...string) {
	for _, piece := range pieces {
		_, _ = io.WriteString(c, piece) // a refusal may come first
	}
}

type answer struct {
	text         string
	inLane, last bool
}

// next reads a reply, and reports whether there was one.
func (c *client) next() (answer, bool) {
	c.t.Helper()
	r, err := http.ReadResponse(c.in, nil)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("neither a reply nor the end of the connection")
	}
	if err != nil {
		return answer{}, false
	}
	defer r.Body.Close()
	body, _ := io.ReadAll(r.Body)
	_, undated := http.ParseTime(r.Header.Get("Date"))
	inLane := r.Header.Get("Lane") != ""
	for _, name := range []string{"Date", "Lane", "Content-Length"} {
		r.Header.Del(name)
	}
	return answer{fmt.Sprintf("%s %v %v %s", r.Status, undated != nil, r.Header, body), inLane, r.Close}, true
}

func (c *client) must() answer {
	c.t.Helper()
	a, ok := c.next()
	if !ok {
		c.t.Fatal("the connection ended without a reply")
	}
	return a
}

func (c *client) wantEnd() {
	c.t.Helper()
	if a, ok := c.next(); ok {
		c.t.Fatalf("got %q; want the end of the connection", a.text)
	}
}

// exchange sends text and no more, and returns every reply.
func exchange(t testing.TB, address, text string) (replies []string, inLane bool) {
	c := dial(t, address, text)
	defer c.Close()
	_ = c.Conn.(*net.TCPConn).CloseWrite()
	for a, ok := c.next(); ok; a, ok = c.next() {
		replies, inLane = append(replies, a.text), inLane || a.inLane
	}
	return replies, inLane
}

const (
	host = " HTTP/1.1\r\nHost: h\r\n"
	get  = "GET /a" + host + "\r\n"
)

var plain = []string{
	get,
	"GET /a%2Fb/../c?x=1&x=2" + host + "X-Token: t\r\nother-NAME:\t u: é \r\nEmpty:\r\nConnection: keep-alive\r\n\r\n",
	"GET /404" + host + "\r\n",
	"GET /nothing" + host + "\r\n",
	"DELETE /204" + host + "\r\n",
	"PUT /a" + host + "Content-Length: 4\r\n\r\nbody",
	"PUT /a" + host + "Content-Length: 0\r\n\r\n",
	"PATCH /a" + host + fmt.Sprintf("Content-Length: %d\r\n\r\n", len(get)) + get,
}

var unusual = []string{
	"GET /other" + host + "\r\n",
	"POST /a" + host + "Content-Length: 0\r\n\r\n",
	get + get,
	"PUT /a" + host + "Content-Length: 4\r\n\r\nbody" + get,
	"PUT /a" + host + "Content-Length: 5\r\n\r\nbody",
	"PUT /a" + host + "Content-Length: 5000\r\n\r\n" + strings.Repeat("x", 5000),
	"PUT /a" + host + "Content-Length: 4\r\nContent-Length: 0\r\n\r\nbody",
	"PUT /a" + host + "Content-Length : 4\r\n\r\n",
	"PUT /a" + host + "Content-Length: -1\r\n\r\n",
	"PUT /a" + host + "Transfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n",
	"PUT /a" + host + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
	"PUT /a" + host + "Transfer-Encoding: gzip\r\n\r\n",
	"PUT /a" + host + "Expect: 100-continue\r\nContent-Length: 4\r\n\r\nbody",
	"GET /a" + host + "Connection: close\r\n\r\n",
	"GET /a" + host + "Host: i\r\n\r\n",
	"GET /a" + host + "X-Token: t\r\nx-token: u\r\n\r\n",
	"GET /a" + host + "X: folded\r\n Y: line\r\n\r\n",
	"GET /a" + host + "X: bare\nContent-Length: 4\r\n\r\n",
	"GET /a" + host + "X: bare\rY: z\r\n\r\n",
	"GET /a" + host + "Pragma: no-cache\r\n\r\n",
	"GET /a" + host + "Connection: keep-alive, close\r\n\r\n",
	"PUT /a" + host + "Content-Length: +4\r\n\r\nbody",
	"PUT /a" + host + "Content-Length: 65540\r\n\r\nbody",
	"GET  /a" + host + "\r\n",
	"GET /a\n" + host + "\r\n",
	"GET /%zz" + host + "\r\n",
	"GET /a" + host + "X: \x00\r\n\r\n",
	"GET /a" + host + "X: " + strings.Repeat("x", maxRequestSize) + "\r\n\r\n",
	"GET /a HTTP/1.1\r\n\r\n",
	"GET /a HTTP/1.1\r\nHost: a b\r\n\r\n",
	"GET /a HTTP/1.1\nHost: h\n\n",
	"GET /a HTTP/1.1\nHost: h\n\n" + get,
	"GET /a HTTP/1.0\r\nHost: h\r\nConnection: keep-alive\r\n\r\n",
	"GET http://h/a HTTP/1.1\r\n\r\n",
	"OPTIONS *" + host + "\r\n",
	"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
	"\r\n\r\n",
	"GET /a" + host,
}

// compare returns a function that sends text to a lane and to net/http alone,
// wants the same replies, and reports whether the lane gave them.
func compare(t testing.TB) func(t *testing.T, text string) bool {
	lane, listener, alone := start(t, newServer(echo), listen(t)), listen(t), newServer(echo)
	go func() { _ = alone.Serve(listener) }()
	t.Cleanup(func() { alone.Close() })
	return func(t *testing.T, text string) bool {
		got, inLane := exchange(t, lane.address, text)
		if want, _ := exchange(t, listener.Addr().String(), text); !slices.Equal(got, want) {
			t.Errorf("%q:\n got %q\nwant %q", text, got, want)
		}
		return inLane
	}
}

func TestRepliesAreThoseOfNetHTTP(t *testing.T) {
	t.Parallel()
	inLane := compare(t)
	for _, text := range slices.Concat(plain, unusual) {
		if want := slices.Contains(plain, text); inLane(t, text) != want {
			t.Errorf("%q: want answered in the lane to be %t", text, want)
		}
	}
}

func FuzzLane(f *testing.F) {
	for _, text := range slices.Concat(plain, unusual) {
		f.Add(text)
	}
	inLane := compare(f)
	f.Fuzz(func(t *testing.T, text string) {
		if request, _ := newParser(t.Context(), "").parse([]byte(text)); request != nil {
			inLane(t, text)
		}
	})
}

func TestEveryStartOfAPlainRequestIsIncomplete(t *testing.T) {
	for _, text := range plain {
		for end := range text {
			if request, incomplete := newParser(t.Context(), "").parse([]byte(text[:end])); request != nil || !incomplete {
				t.Errorf("%q: got %v, %t", text[:end], request, incomplete)
			}
		}
	}
}

func TestConnectionLeavesWithNothingLost(t *testing.T) {
	t.Parallel()
	f := start(t, newServer(echo), listen(t))
	c := dial(t, f.address)
	var inLane []string
	for _, text := range plain {
		c.send(text)
		if a := c.must(); a.inLane {
			inLane = append(inLane, a.text)
		}
	}
	if len(inLane) != len(plain) {
		t.Fatalf("the lane answered only %q", inLane)
	}
	c.send("GET /other" + host + "\r\n")
	c.must()
	for i, text := range plain {
		c.send(strings.Split(text, "")...)
		if a := c.must(); a.inLane || a.text != inLane[i] {
			t.Errorf("got %+v; want %q from the server", a, inLane[i])
		}
	}
	if n := f.open.Load(); n != 1 {
		t.Errorf("%d connections are counted", n)
	}
}

func TestRequestInPiecesIsAnsweredWhole(t *testing.T) {
	t.Parallel()
	f := start(t, newServer(echo), listen(t))
	text := "PUT /a" + host + "Content-Length: 4\r\n\r\nbody"
	want := dial(t, f.address, text).must().text
	for cut := range text {
		if got := dial(t, f.address, text[:cut], text[cut:]).must().text; got != want {
			t.Errorf("cut at %d: got %q", cut, got)
		}
	}
}

func TestBlankLineAfterPostIsForgiven(t *testing.T) {
	t.Parallel()
	c := dial(t, start(t, newServer(echo), listen(t)).address, "POST /a"+host+"Content-Length: 4\r\n\r\nbody")
	c.must()
	c.send("\r\n" + get)
	if a := c.must(); !strings.HasPrefix(a.text, "200") {
		t.Errorf("got %q", a.text)
	}
}

// held is a handler whose requests for /wait last until they are released or canceled.
type held struct{ entered, release, canceled chan struct{} }

func hold() *held {
	return &held{make(chan struct{}, 8), make(chan struct{}), make(chan struct{}, 8)}
}

const wait = "GET /wait" + host + "\r\n"

func (h *held) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/wait" {
		h.entered <- struct{}{}
		select {
		case <-h.release:
		case <-r.Context().Done():
			h.canceled <- struct{}{}
			return
		}
	}
	echo(w, r)
}

func TestHangUpCancelsARequest(t *testing.T) {
	t.Parallel()
	h := hold()
	c := dial(t, start(t, newServer(h.serve), listen(t)).address, wait)
	<-h.entered
	c.Close()
	<-h.canceled
}

func TestClientThatDoesNotReadIsDropped(t *testing.T) {
	t.Parallel()
	ended := make(chan struct{})
	listener := listen(t)
	lane := New(Config{ReplyTimeout: 2 * slack, Takes: func(*http.Request) bool { return true }, Server: newServer(func(w http.ResponseWriter, r *http.Request) {
		context.AfterFunc(r.Context(), func() { close(ended) })
		_, _ = w.Write(make([]byte, 32<<20))
	})})
	go func() { _ = lane.Serve(listener) }()
	defer lane.Shutdown(t.Context())
	dial(t, listener.Addr().String(), get)
	select {
	case <-ended:
	case <-time.After(patience / 2):
		t.Fatal("the connection is still open")
	}
}

func TestShutdownLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	h := hold()
	f := start(t, newServer(h.serve), listen(t))
	silent, idle, busy := dial(t, f.address), dial(t, f.address, get), dial(t, f.address, wait)
	idle.must()
	<-h.entered
	done := make(chan struct{})
	go func() {
		f.Shutdown(context.Background())
		close(done)
	}()
	silent.wantEnd()
	idle.wantEnd()
	select {
	case <-done:
		t.Fatal("the shutdown did not wait")
	default:
	}
	close(h.release)
	if a := busy.must(); !a.last || !a.inLane {
		t.Errorf("got %+v; want the last reply", a)
	}
	<-done
	busy.wantEnd()
}

func TestShutdownLetsTheServersRequestsFinish(t *testing.T) {
	t.Parallel()
	ca := testpki.New(t)
	config := &tls.Config{Certificates: []tls.Certificate{ca.Issue("server").Pair}, NextProtos: []string{"h2", "http/1.1"}}
	for _, http2 := range []bool{false, true} {
		h := hold()
		f := start(t, newServer(h.serve), tls.NewListener(listen(t), config))
		silent := dial(t, f.address)
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}, ForceAttemptHTTP2: http2}
		answered := make(chan error)
		go func() {
			r, err := (&http.Client{Transport: transport}).Post("https://"+f.address+"/wait", "", nil)
			if err == nil {
				err = r.Body.Close()
			}
			answered <- err
		}()
		<-h.entered
		go f.Shutdown(context.Background())
		silent.wantEnd() // the shutdown has begun
		close(h.release)
		if err := <-answered; err != nil {
			t.Errorf("HTTP/2 %t: %v", http2, err)
		}
		transport.CloseIdleConnections()
	}
}

func TestShutdownCutsRequestsOffInTheEnd(t *testing.T) {
	t.Parallel()
	h := hold()
	f := start(t, newServer(h.serve), listen(t))
	dial(t, f.address, wait)
	<-h.entered
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f.Shutdown(ctx)
	<-h.canceled
}

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	f := start(t, newServer(func(w http.ResponseWriter, r *http.Request) {
		if echo(w, r); r.Method == http.MethodDelete {
			panic("halfway")
		}
	}), listen(t))
	dial(t, f.address, "DELETE /a"+host+"\r\n").wantEnd()
	dial(t, f.address, get).must()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := testpki.New(t)
	config := &tls.Config{Certificates: []tls.Certificate{ca.Issue("server").Pair}, NextProtos: []string{"h2", "http/1.1"}}
	f := start(t, newServer(echo), tls.NewListener(listen(t), config))
	for _, c := range []struct {
		http2              bool
		path, proto, wants string
	}{
		{false, "/a", "HTTP/1.1", "yes"},
		{false, "/other", "HTTP/1.1", ""},
		{true, "/a", "HTTP/2.0", ""},
	} {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}, ForceAttemptHTTP2: c.http2}
		r, err := (&http.Client{Transport: transport}).Get("https://" + f.address + c.path)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		r.Body.Close()
		transport.CloseIdleConnections()
		if r.StatusCode != http.StatusOK || r.Proto != c.proto || r.Header.Get("Lane") != c.wants {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
	if a := dial(t, f.address, get).must(); !strings.Contains(a.text, "HTTP request to an HTTPS server") {
		t.Errorf("plain text got %q", a.text)
	}
}
