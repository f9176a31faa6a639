package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/coffer/coffer/internal/durable"
)

// stdio is the file name that stands for standard input or output.
const stdio = "-"

// readInput reads the named file, or standard input, refusing over limit bytes.
func (c *cli) readInput(ctx context.Context, name string, limit int64) ([]byte, error) {
	if name == stdio && isTerminal(c.Stdin) {
		c.notef("Reading from the terminal; end with Ctrl-D.")
	}
	return interruptibly(ctx, func() ([]byte, error) {
		source := c.Stdin
		if name != stdio {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			source = file
		}
		data, err := io.ReadAll(io.LimitReader(source, limit+1))
		if int64(len(data)) > limit {
			return nil, fmt.Errorf("%s is too large: the size limit is %d bytes", inputName(name), limit)
		}
		return data, err
	})
}

// inputName is how a message refers to the argument of [cli.readInput].
func inputName(name string) string {
	if name == stdio {
		return "standard input"
	}
	return name
}

// interruptibly runs a read that knows no context, and abandons it if ctx ends.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// writePrivateFile replaces the named file at once with one that only its owner
// can read.
func writePrivateFile(name string, data []byte) error {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a link, a directory or a device, which is never replaced", name)
	}
	err := durable.Replace(name, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", name, failure.Err) // without the temporary name
	}
	return err
}
