//go:build unix

package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/coffer/coffer/structs"
)

// caught are the signals that [group.forward] knows. SIGPIPE is among them so
// that a closed output makes a write fail, and does not end the supervisor.
var caught = []os.Signal{
	unix.SIGTERM, unix.SIGINT, unix.SIGQUIT, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT,
	unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGPIPE,
}

func signalNamed(name string) (syscall.Signal, error) {
	if sig := unix.SignalNum(name); sig != 0 {
		return sig, nil
	}
	return 0, structs.Errorf(structs.ErrInvalid, "there is no signal %s", name)
}

// A group is a process, its leader, and whatever that starts.
type group struct {
	id       int // also the leader's process ID
	terminal *terminal
	reaped   atomic.Bool

	exited  chan int            // the leader's status
	stopped chan syscall.Signal // what stopped the leader
}

func start(cmd *exec.Cmd) (*group, error) {
	g := &group{terminal: openTerminal(), exited: make(chan int, 1), stopped: make(chan syscall.Signal, 1)}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	started := make(chan error)
	go func() {
		// To Linux, the parent is this thread, so it must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := g.terminal.start(cmd); err != nil {
			started <- err
			return
		}
		g.id = cmd.Process.Pid
		_ = cmd.Process.Release() // its Wait would not report stops
		started <- nil
		g.exited <- g.wait()
	}()
	if err := <-started; err != nil {
		g.terminal.close()
		return nil, err
	}
	return g, nil
}

// isInit reports whether this is a container's first process, which inherits
// every orphan and must reap it.
func isInit() bool { return os.Getpid() == 1 }

func (g *group) wait() int {
	defer g.reaped.Store(true)
	target := g.id
	if isInit() {
		target = -1
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(target, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR), err == nil && pid != g.id:
		case err != nil:
			return 1
		case status.Signaled():
			return 128 + int(status.Signal())
		case status.Exited():
			return status.ExitStatus()
		default:
			select {
			case g.stopped <- status.StopSignal():
			default:
			}
		}
	}
}

// forward gives the whole group what a terminal would, and the leader alone
// what it may take as an order, such as to reload.
func (g *group) forward(sig os.Signal) {
	switch sig {
	case unix.SIGPIPE:
	case unix.SIGCONT:
		g.resume()
	case unix.SIGINT, unix.SIGQUIT, unix.SIGWINCH, unix.SIGTSTP:
		g.signalAll(sig.(syscall.Signal))
	default:
		g.signalLeader(sig.(syscall.Signal))
	}
}

// Sending a signal fails only when nobody is left who could be told.
func (g *group) signalAll(sig syscall.Signal) { _ = unix.Kill(-g.id, sig) }

func (g *group) signalLeader(sig syscall.Signal) {
	if !g.reaped.Load() {
		_ = unix.Kill(g.id, sig)
	}
}

func (g *group) terminate() {
	g.signalAll(unix.SIGTERM)
	g.signalAll(unix.SIGCONT) // a stopped process would not notice
}

func (g *group) kill() { g.signalAll(unix.SIGKILL) }

// empty reports whether all of the group has ended. The leader must have.
func (g *group) empty() bool {
	for isInit() {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			break
		}
	}
	return unix.Kill(-g.id, 0) != nil || onlyZombies(g.id)
}

func (g *group) release() {
	g.terminal.takeFrom(g.id)
	g.terminal.close()
}

func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	return cmd
}
