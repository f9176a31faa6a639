package sidecar

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// shedMemory gives back what only the start needed. Most of that is pages of the
// binary: initializing the server's packages touches a little of each, and the
// kernel maps their neighbours too. Those still in use come back from the page
// cache as they are touched.
func shedMemory() {
	debug.FreeOSMemory()
	smaps, _ := os.ReadFile("/proc/self/smaps") // without it, nothing is shed
	for _, m := range cleanMappings(string(smaps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // if refused, the pages stay
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings returns the read-only mappings that hold just what their files
// do. One that a loader relocated, or a debugger patched, has anonymous pages,
// and dropping those would undo the change.
func cleanMappings(smaps string) (clean []mapping) {
	var current mapping
	ofFile := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"): // RANGE ACCESS OFFSET DEVICE INODE PATH
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			ofFile = err == nil && len(fields) > 5 && fields[4] != "0" && (fields[1] == "r--p" || fields[1] == "r-xp")
		case ofFile && fields[0] == "Anonymous:" && fields[1] == "0":
			clean = append(clean, current)
		}
	}
	return clean
}
