package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/structs"
)

type plaintext struct{}

func (plaintext) Client(_ context.Context, conn net.Conn) (net.Conn, error) { return conn, nil }
func (plaintext) Server(_ context.Context, conn net.Conn) (net.Conn, error) { return conn, nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func start(t *testing.T, node, cluster string, handle func(Request)) (n *Network, address string) {
	t.Helper()
	n = New(Config{
		Securer: plaintext{}, NodeID: node, ClusterID: func() string { return cluster },
		Logger: hclog.NewNullLogger(), Handle: handle, Lost: func(string) {},
	})
	listener := listen(t)
	n.Serve(listener)
	t.Cleanup(n.Close)
	return n, listener.Addr().String()
}

func connect(t *testing.T, handle func(Request)) (callee *Network, link *Link) {
	t.Helper()
	callee, address := start(t, "b", "c", handle)
	caller, _ := start(t, "a", "c", nil)
	link, err := caller.Link(t.Context(), "b", address, Bulk)
	must(t, err)
	return callee, link
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	_, link := connect(t, func(r Request) { go r.Answer(r.Payload, nil) })
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			head, tail := fmt.Append(nil, i), bytes.Repeat([]byte{byte(i)}, i*i)
			if got, err := link.Call(t.Context(), 0, head, tail); err != nil || !bytes.Equal(got, append(head, tail...)) {
				t.Errorf("call %d got %.20q, %v", i, got, err)
			}
		})
	}
	callers.Wait()
	if _, err := link.Call(t.Context(), 0, make([]byte, maxPayload+1)); !errors.Is(err, structs.ErrTooLarge) {
		t.Errorf("an oversized call returned %v", err)
	}
}

func TestErrorsKeepTheirKindAndText(t *testing.T) {
	for _, kind := range errorKinds {
		if got := decodeError(encodeError(structs.Errorf(kind, "why"))); !errors.Is(got, kind) || got.Error() != "why" {
			t.Errorf("an error of kind %q arrived as %#v", kind, got)
		}
	}
	if got := decodeError(encodeError(io.EOF)); errors.Is(got, errorKinds[0]) || got.Error() != "EOF" {
		t.Errorf("an error of no kind arrived as %#v", got)
	}
}

func TestLostLinkTellsSentFromUnsent(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	callee, link := connect(t, func(Request) { close(arrived) })
	go func() {
		<-arrived
		callee.Reconnect()
	}()
	if _, err := link.Call(t.Context(), 0); !errors.Is(err, structs.ErrOutcomeUnknown) {
		t.Errorf("a call that arrived returned %v", err)
	}
	if _, err := link.Call(t.Context(), 0); !errors.Is(err, structs.ErrUnavailable) {
		t.Errorf("a call that never left returned %v", err)
	}
}

func TestSilentPeerIsGivenUp(t *testing.T) {
	t.Parallel()
	listener := listen(t)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = errors.Join(ReadMessage(conn, new(Hello)), WriteMessage(conn, ""))
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	caller, _ := start(t, "a", "c", nil)
	link, err := caller.Link(t.Context(), "b", listener.Addr().String(), Control)
	must(t, err)
	if _, err := link.Call(t.Context(), 0); !errors.Is(err, structs.ErrOutcomeUnknown) {
		t.Errorf("a call to a silent peer returned %v", err)
	}
}

func TestHandshakeChecksBothIDs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		callerCluster, calleeCluster, to string
		lane                             Lane
		refusal                          string
	}{
		{"c", "c", "b", Control, ""},
		{"", "c", "", Guest, ""},
		{"c", "c", "old", Control, "is node b, not old"},
		{"copy", "c", "b", Control, "belongs to cluster c"},
		{"", "c", "b", Bulk, "belongs to cluster c"},
		{"", "", "b", Bulk, "has not joined"},
		{"copy", "c", "b", Guest, "belongs to cluster c"},
	} {
		_, address := start(t, "b", c.calleeCluster, nil)
		caller, _ := start(t, "a", c.callerCluster, nil)
		_, err := caller.Link(t.Context(), c.to, address, c.lane)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
