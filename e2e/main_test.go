package e2e

import (
	"os"
	"testing"

	"github.com/coffer/coffer/e2e/internal/harness"
)

func TestMain(m *testing.M) {
	// The build comes first, as it may have to download modules.
	os.Exit(harness.Main(func() int { return runTests(m) }))
}
