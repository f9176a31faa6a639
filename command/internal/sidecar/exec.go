package sidecar

import (
	"context"

	"github.com/coffer/coffer/command/internal/sidecar/child"
)

// Command is a child that is given no secrets.
type Command struct {
	child.Policy
	Streams
	Env []string
}

// Run supervises c as the package's [Run] does, and returns its exit status.
// The end of ctx counts as SIGTERM.
func (c Command) Run(ctx context.Context) (status int, err error) {
	return c.supervise(ctx, child.Supervisor{Policy: c.Policy, Env: func() []string { return c.Env }}, nil)
}
