//go:build peers

package e2e

import (
	"testing"

	"github.com/coffer/coffer/e2e/internal/peers"
)

func runTests(m *testing.M) int { return peers.Isolate(m.Run) }
