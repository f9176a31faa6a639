//go:build unix && !linux

package child

import "syscall"

// dieWithParent has no portable counterpart outside Linux.
func dieWithParent(*syscall.SysProcAttr) {}

// onlyZombies is false because init reaps orphans at once on these systems.
func onlyZombies(int) bool { return false }
