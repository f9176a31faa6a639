package child

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// dieWithParent keeps the child from outliving a supervisor that is killed.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// onlyZombies reports whether every member of a group has ended and merely
// waits to be reaped, which the first process of many a container never does.
func onlyZombies(group int) bool {
	entries, _ := os.ReadDir("/proc")
	zombies := 0
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if id, err := syscall.Getpgid(pid); err != nil || id != group {
			continue
		}
		// The state follows the command's name, which is in brackets.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z")) {
			return false
		}
		zombies++
	}
	return zombies > 0
}
