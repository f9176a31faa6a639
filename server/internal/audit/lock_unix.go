//go:build unix

package audit

import (
	"errors"
	"os"
	"syscall"
)

// lock keeps a second server from mixing its chain into the file, where the file
// system has locks.
func lock(file *os.File) error {
	if errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return errors.New("another server is writing it: give each server a file of its own")
	}
	return nil
}
