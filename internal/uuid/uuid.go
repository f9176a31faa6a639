// Package uuid makes the random IDs and secrets that Nomad's clients expect.
package uuid

import (
	"crypto/rand"
	"fmt"
)

// New returns 128 random bits in the form of a UUID.
func New() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
