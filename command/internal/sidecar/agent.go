package sidecar

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/coffer/coffer/command/internal/sidecar/child"
)

const (
	reloadTimeout = 30 * time.Second
	reloadRetry   = 10 * time.Second
)

// AgentConfig is what only [Agent] takes.
type AgentConfig struct {
	// Once ends the agent after the first complete delivery.
	Once bool
	// Reload, unless empty, is a shell command to run after files have changed.
	Reload string
	// Stderr gets that command's output.
	Stderr io.Writer
}

// Agent keeps files up to date until ctx ends.
func Agent(ctx context.Context, cfg Config, agent AgentConfig) error {
	s, err := newSidecar(ctx, cfg, nil)
	if err != nil {
		return err
	}
	defer s.close()

	if agent.Once {
		o, err := s.start(ctx)
		if err != nil || !o.changed {
			return err
		}
		return s.reload(ctx, agent)
	}

	changes := make(chan struct{}, 1)
	var reloads sync.WaitGroup
	defer reloads.Wait()
	reloads.Go(func() { s.reloadOn(ctx, changes, agent) })
	s.follow(ctx, func() {
		cfg.Logger.Info("updated the files")
		wake(changes)
	})
	return nil
}

// reloadOn runs one reload at a time, and repeats one that fails: until it
// succeeds, the program works with old secrets.
func (s *sidecar) reloadOn(ctx context.Context, changes <-chan struct{}, agent AgentConfig) {
	var retry <-chan time.Time
	for {
		select {
		case <-changes:
		case <-retry:
		case <-ctx.Done():
			return
		}
		err := s.reload(ctx, agent)
		s.health.noteReload(err)
		if retry = nil; err != nil && ctx.Err() == nil {
			s.cfg.Logger.Error("cannot reload; retrying", "error", err)
			retry = time.After(reloadRetry)
		}
	}
}

func (s *sidecar) reload(ctx context.Context, agent AgentConfig) error {
	if agent.Reload == "" {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, reloadTimeout, fmt.Errorf("it did not end in %s", reloadTimeout))
	defer cancel()
	if err := child.Shell(ctx, agent.Reload, withoutCredentials(s.cfg.Env), agent.Stderr); err != nil {
		return fmt.Errorf("the reload command failed: %w", err)
	}
	return nil
}
