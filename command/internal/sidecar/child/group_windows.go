package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/coffer/coffer/structs"
)

var caught = []os.Signal{syscall.SIGTERM, syscall.SIGINT}

func signalNamed(string) (syscall.Signal, error) {
	return 0, structs.Errorf(structs.ErrInvalid, "there are no signals on Windows: use restart")
}

// A group is a job object: a process, its leader, and whatever that starts.
type group struct {
	job     windows.Handle
	exited  chan int            // the leader's status
	stopped chan syscall.Signal // nil: Windows has no job control
}

func start(cmd *exec.Cmd) (*group, error) {
	job, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	g := &group{job: job, exited: make(chan int, 1)}
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	var joinErr error
	err = cmd.Process.WithHandle(func(process uintptr) {
		joinErr = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err := errors.Join(err, joinErr); err != nil && cmd.Process.Kill() == nil { // else it is over already
		g.release()
		return nil, fmt.Errorf("put the command in a job object: %w", err)
	}
	go func() {
		_ = cmd.Wait() // the status says it all
		g.exited <- cmd.ProcessState.ExitCode()
	}()
	return g, nil
}

// newJob returns a job whose processes die when it is closed, or when we die.
func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

// The console itself gives Ctrl-C to every process, and nothing else can be sent.
func (g *group) forward(os.Signal)           {}
func (g *group) signalLeader(syscall.Signal) {}
func (g *group) suspend(syscall.Signal)      {}

func (g *group) terminate()  { g.kill() }
func (g *group) kill()       { _ = windows.TerminateJobObject(g.job, 1) }
func (g *group) empty() bool { return true }
func (g *group) release()    { _ = windows.CloseHandle(g.job) }

func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`} // cmd has its own quoting
	return cmd
}
