package child

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"time"
)

// Shell runs a command line to its end, or kills it when ctx ends. What it
// leaves running after a success stays.
func Shell(ctx context.Context, line string, env []string, output io.Writer) error {
	cmd := shellCommand(ctx, line)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, output, output, time.Second
	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return err
	}
}
