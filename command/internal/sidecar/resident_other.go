//go:build !linux

package sidecar

import "runtime/debug"

// shedMemory gives back what only the start needed.
func shedMemory() { debug.FreeOSMemory() }
