package grpcapi

import (
	"context"
	"hash/maphash"
	"net"

	"github.com/coffer/coffer/server/internal/service"
)

// Strangers queue in lanes, by their address, so that one host holds up few others.
const lanes, laneWidth = 8, 4

// door bounds how many requests of strangers are being read at once. gRPC takes
// in a whole message before anything can look at its size.
type door struct {
	knows func(context.Context, service.Call) bool
	seed  maphash.Seed
	lanes [lanes]chan struct{}
}

func newDoor(knows func(context.Context, service.Call) bool) *door {
	d := &door{knows: knows, seed: maphash.MakeSeed()}
	for i := range d.lanes {
		d.lanes[i] = make(chan struct{}, laneWidth)
	}
	return d
}

// receive reads a request into message, when its sender's turn has come.
func (d *door) receive(ctx context.Context, decode func(any) error, message any) error {
	if call := callOf(ctx); !d.knows(ctx, call) {
		host, _, _ := net.SplitHostPort(call.Remote)
		lane := d.lanes[maphash.String(d.seed, host)%lanes]
		select {
		case lane <- struct{}{}:
			defer func() { <-lane }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	in := envelope{message: message}
	if err := decode(&in); err != nil {
		return err
	}
	return in.refusal
}
