//go:build unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal is the supervisor's controlling terminal; nil if it has none.
//
// Only one process group at a time may read from it, and that one gets Ctrl-C.
// A child whose input and output are both the terminal has it from the start.
// Any other gets it once it is stopped for trying to use it; until then the
// supervisor passes Ctrl-C on, and the rest of a pipeline, such as a pager,
// keeps working.
type terminal struct {
	fd int
	// wanted is whether the child should have the terminal whenever we could.
	wanted bool
}

func openTerminal() *terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &terminal{fd: fd, wanted: term.IsTerminal(unix.Stdin) && term.IsTerminal(unix.Stdout)}
}

func (t *terminal) close() {
	if t != nil {
		_ = unix.Close(t.fd)
	}
}

func (t *terminal) start(cmd *exec.Cmd) error {
	if t == nil {
		return cmd.Start()
	}
	cmd.SysProcAttr.Foreground = t.wanted && t.heldBy(unix.Getpgrp())
	cmd.SysProcAttr.Ctty = t.fd

	// We must ignore SIGTTOU to take the terminal back, but the child must not
	// inherit that. A signal that is caught is reset for it.
	discard := make(chan os.Signal, 1)
	signal.Notify(discard, unix.SIGTTOU)
	err := cmd.Start()
	signal.Ignore(unix.SIGTTOU)
	if err != nil && cmd.SysProcAttr.Foreground {
		t.giveTo(unix.Getpgrp()) // a child that failed to exec took it first
	}
	return err
}

func (t *terminal) heldBy(group int) bool {
	if t == nil {
		return false
	}
	holder, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	return err == nil && holder == group
}

// giveTo fails only if the terminal or the group is gone.
func (t *terminal) giveTo(group int) { _ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group) }

func (t *terminal) takeFrom(group int) {
	if t.heldBy(group) {
		t.giveTo(unix.Getpgrp())
	}
}

// suspend reacts to the leader having been stopped by sig.
func (g *group) suspend(sig syscall.Signal) {
	t := g.terminal
	if t == nil || sig == unix.SIGSTOP && !t.heldBy(g.id) {
		return // whoever stopped it will continue it
	}
	needsTerminal := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	t.wanted = t.wanted || needsTerminal
	session, _ := unix.Getsid(0)
	underShell := session != unix.Getpgrp()
	switch {
	case needsTerminal && t.heldBy(unix.Getpgrp()):
		g.resume()
	case underShell:
		// Stop too, so that the shell sees its job stop. Its "fg" resumes us.
		t.takeFrom(g.id)
		_ = unix.Kill(0, unix.SIGSTOP)
	case !needsTerminal:
		g.resume() // nobody else would
	}
}

func (g *group) resume() {
	if t := g.terminal; t.heldBy(unix.Getpgrp()) && t.wanted {
		t.giveTo(g.id)
	}
	g.signalAll(unix.SIGCONT)
}
