package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// drainTimeout bounds the wait for output after the plugin has exited.
const drainTimeout = time.Second

// A child is the operating system's process, as go-plugin's Runner. The stock
// runner would hand the plugin the server's stdin and leave its children behind.
type child struct {
	cmd    *exec.Cmd
	stdout io.ReadCloser
	onExit func(reason error)
	exited chan struct{}
}

func (c *child) Start(context.Context) error {
	// The plugin exits when this pipe closes, which outlasts no server.
	if _, err := c.cmd.StdinPipe(); err != nil {
		return err
	}
	var err error
	if c.stdout, err = c.cmd.StdoutPipe(); err != nil {
		return err
	}
	c.cmd.WaitDelay = drainTimeout
	ownGroup(c.cmd)
	if err := c.cmd.Start(); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; set TMPDIR to a directory that is not mounted noexec", err)
	} else if err != nil {
		return err
	}
	go func() {
		defer close(c.exited)
		_ = c.cmd.Wait() // ProcessState says it all
		killGroup(c.cmd.Process)
		c.onExit(fmt.Errorf("it ended (%s)", c.cmd.ProcessState))
	}()
	return nil
}

func (c *child) Wait(context.Context) error {
	<-c.exited
	return nil
}

func (c *child) Kill(context.Context) error { return c.cmd.Process.Kill() }

func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (c *child) Name() string                    { return c.cmd.Args[0] }
func (c *child) Diagnose(context.Context) string { return "" }
func (c *child) Stdout() io.ReadCloser           { return c.stdout }

// Stderr is empty, as the real one goes straight to the scrubbed log.
func (c *child) Stderr() io.ReadCloser { return io.NopCloser(strings.NewReader("")) }

func (*child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
