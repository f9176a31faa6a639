package sidecar

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/coffer/coffer/command/internal/sidecar/child"
)

// RunConfig is what only [Run] takes.
type RunConfig struct {
	Child child.Policy
	Env   EnvConfig
	// Mask hides known values in the child's output.
	Mask bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run starts a child once all its secrets are there, keeps them up to date for
// as long as it runs, and returns its exit status.
func Run(ctx context.Context, cfg Config, run RunConfig) (status int, err error) {
	env, err := newEnvironment(cfg, run.Env)
	if err != nil {
		return 0, err
	}
	s, err := newSidecar(ctx, cfg, env)
	if err != nil {
		return 0, err
	}
	defer s.close()
	if run.Mask {
		s.masks = newMasks()
	}
	if _, err := s.start(ctx); err != nil {
		return 0, err
	}

	changes := make(chan struct{}, 1)
	// Deliveries go on while the child shuts down.
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	follower.Go(func() { s.follow(following, func() { wake(changes) }) })
	defer follower.Wait()
	defer stop()
	return s.supervise(ctx, run, changes)
}

func (s *sidecar) supervise(ctx context.Context, run RunConfig, changes <-chan struct{}) (status int, err error) {
	stdin, closeStdin, err := inputFile(run.Stdin)
	if err != nil {
		return 0, err
	}
	defer closeStdin()
	stdout, err := newRelay(run.Stdout, s.masks)
	if err != nil {
		return 0, err
	}
	defer stdout.close()
	stderr, err := newRelay(run.Stderr, s.masks)
	if err != nil {
		return 0, err
	}
	defer stderr.close()

	supervisor := child.Supervisor{
		Policy: run.Child, Stdin: stdin, Stdout: stdout.file, Stderr: stderr.file,
		Changes: changes, Logger: s.cfg.Logger,
		Env: func() []string {
			env := s.env.get()
			if s.masks != nil {
				s.masks.environment.Store(&env)
			}
			return env
		},
	}
	return supervisor.Run(ctx)
}

// inputFile returns a file from which a child can read in.
func inputFile(in io.Reader) (file *os.File, release func(), err error) {
	if file, ok := in.(*os.File); ok {
		return file, func() {}, nil
	}
	file, feed, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		_, _ = io.Copy(feed, in) // the child need not read it all
		feed.Close()
	}()
	return file, func() { file.Close() }, nil
}
