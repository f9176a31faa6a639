package child

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal runs a script as the first process of a new terminal. In it, "$0"
// is the test binary.
func onTerminal(t *testing.T, script string) (s *session, typeIn func(string)) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	t.Cleanup(func() { keyboard.Close() })
	check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer tty.Close()

	s = &session{T: t, cmd: exec.Command("sh", "-c", script, os.Args[0])}
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = tty, tty, tty
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	go io.Copy(s, keyboard) //nolint:errcheck // it ends with the terminal
	return s.start(), func(keys string) {
		_, err := keyboard.WriteString(keys)
		check(err)
	}
}

func TestChildReadsFromTheTerminalAndGivesItBack(t *testing.T) {
	const ask = `"$0" supervise sh -c 'echo ready; read line </dev/tty; echo "child got $line"'`
	for name, command := range map[string]string{
		"alone":                ask,
		"in a pipeline":        `true | ` + ask + ` | cat`,
		"with job control":     `set -m; ` + ask,
		"after a failed start": `"$0" supervise ./terminal_linux_test.go; ` + ask,
	} {
		t.Run(name, func(t *testing.T) {
			s, typeIn := onTerminal(t, command+`; read line; echo "shell got $line"`)
			s.expect("ready")
			typeIn("one\n")
			s.expect("child got one")
			typeIn("two\n")
			s.expect("shell got two")
			s.wantExit(0)
		})
	}
}

func TestRestartedChildHasTheTerminalToo(t *testing.T) {
	s, typeIn := onTerminal(t, `exec "$0" supervise -on-change=restart sh -c 'echo start $START; read line; echo "got $line"; grep SigIgn /proc/self/status'`)
	s.expect("start 1")
	s.signal(changeSignal)
	s.expect("start 2")
	typeIn("one\n")
	s.expect("got one")
	s.expect(`SigIgn:\s+\w{10}[014589cd]`) // SIGTTOU is not ignored
	s.wantExit(0)
}

func TestCtrlCArrivesOnce(t *testing.T) {
	for name, redirection := range map[string]string{"directly": "", "passed on": "</dev/null"} {
		t.Run(name, func(t *testing.T) {
			s, typeIn := onTerminal(t, `exec "$0" supervise "$0" report-signals `+redirection)
			s.expect("ready")
			for range 5 { // a double one could be merged with the first, but not every time
				typeIn("\x03")
				s.expect("interrupted")
			}
			s.signal(unix.SIGUSR1)
			if got := s.expect(`interrupts: (\d+)\s`); got != 5 {
				t.Errorf("%d interrupts arrived, want 5", got)
			}
			s.wantExit(0)
		})
	}
}

func TestCtrlZStopsTheJobUntilItIsResumed(t *testing.T) {
	for name, redirection := range map[string]string{"directly": "", "passed on": "</dev/null"} {
		t.Run(name, func(t *testing.T) {
			s, typeIn := onTerminal(t, `set -m; "$0" supervise "$0" report-signals `+redirection+`; echo "back at the shell"; read line; fg; echo "status $?"`)
			supervisor := s.expect(`ready (\d+) !`)
			typeIn("\x1a")
			s.expect("back at the shell")
			typeIn("\n")
			if err := unix.Kill(supervisor, unix.SIGUSR1); err != nil {
				t.Fatal(err)
			}
			s.expect("interrupts: 0")
			s.expect("status 0")
		})
	}
}

func TestCtrlZWithoutAShellDoesNotHang(t *testing.T) {
	s, typeIn := onTerminal(t, `exec "$0" supervise sh -c 'echo ready; read line; echo "got $line"'`)
	s.expect("ready")
	typeIn("\x1aone\n")
	s.expect("got one")
	s.wantExit(0)
}

func TestChildDiesWithItsSupervisor(t *testing.T) {
	t.Parallel()
	s := supervise(t, "sh", "-c", "echo ready; exec sleep 100")
	s.expect("ready")
	s.signal(unix.SIGKILL)
	s.wantExit(-1)
}
