package sidecar

import (
	"context"
	"io"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/command/internal/sidecar/child"
)

// Command is a child that is given no secrets.
type Command struct {
	child.Policy
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run supervises c as the package's [Run] does, and returns its exit status.
// The end of ctx counts as SIGTERM.
func (c Command) Run(ctx context.Context) (status int, err error) {
	stdin, closeStdin, err := inputFile(c.Stdin)
	if err != nil {
		return 0, err
	}
	defer closeStdin()
	stdout, err := newRelay(c.Stdout, nil)
	if err != nil {
		return 0, err
	}
	defer stdout.close()
	stderr, err := newRelay(c.Stderr, nil)
	if err != nil {
		return 0, err
	}
	defer stderr.close()

	supervisor := child.Supervisor{
		Policy: c.Policy, Stdin: stdin, Stdout: stdout.file, Stderr: stderr.file,
		Env:    func() []string { return c.Env },
		Logger: hclog.New(&hclog.LoggerOptions{Name: "coffer", Level: hclog.Warn, Output: stderr.file}),
	}
	return supervisor.Run(ctx)
}
