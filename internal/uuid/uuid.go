// Package uuid makes the random IDs and secrets that Nomad's clients expect.
package uuid

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// New returns 128 random bits in the form of a UUID.
func New() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Valid reports whether s is a UUID in its usual 36-character form.
func Valid(s string) bool {
	if len(s) != 36 {
		return false
	}
	for i, r := range s {
		allowed := "0123456789abcdefABCDEF"
		if i == 8 || i == 13 || i == 18 || i == 23 {
			allowed = "-"
		}
		if !strings.ContainsRune(allowed, r) {
			return false
		}
	}
	return true
}
