// Package plugin is the handshake between a server and its plugins, and the
// plugin's side of it. The server's side is package pluginhost.
package plugin

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// MaxMessageSize bounds a request to a plugin, and its reply.
const MaxMessageSize = 32 << 20

// Kind tells plugins apart, so that one cannot be started as another.
type Kind string

// The kinds of plugin.
const (
	PolicyPack Kind = "policy pack"
	Provider   Kind = "provider"
)

// Handshake is what both sides must agree on before they speak gRPC.
func (k Kind) Handshake() goplugin.HandshakeConfig {
	return goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "COFFER_PLUGIN", MagicCookieValue: string(k)}
}

// Serve answers the server that started this process, with the gRPC services
// that register adds. The process ends when that server does.
func Serve(kind Kind, register func(grpc.ServiceRegistrar)) {
	handshake := kind.Handshake()
	if os.Getenv(handshake.MagicCookieKey) != handshake.MagicCookieValue {
		fmt.Fprintf(os.Stderr, "This program is a coffer %s. A coffer server starts it, from its directory for those.\n", kind)
		os.Exit(1)
	}
	go exitWithServer()
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         goplugin.PluginSet{string(kind): services{register: register}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(MaxMessageSize), grpc.UnaryInterceptor(survivePanic))...)
		},
	})
}

// exitWithServer waits for the end of stdin. The server holds the other end of
// that pipe and never writes, so it closes however the server dies.
func exitWithServer() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	if sockets := os.Getenv(goplugin.EnvUnixSocketDir); sockets != "" { // the server cannot clean up now
		_ = os.RemoveAll(sockets)
		_ = os.Remove(filepath.Dir(sockets))
	}
	os.Exit(0)
}

// survivePanic turns a panic into the failure of one call, not of all.
func survivePanic(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "panic: %v\n%s", cause, debug.Stack())
			err = status.Errorf(codes.Internal, "panic: %v", cause)
		}
	}()
	return handle(ctx, request)
}

// services adapts a set of gRPC services to go-plugin.
type services struct {
	goplugin.NetRPCUnsupportedPlugin
	register func(grpc.ServiceRegistrar)
}

func (s services) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (services) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
