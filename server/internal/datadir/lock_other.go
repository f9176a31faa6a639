//go:build !unix

package datadir

import (
	"errors"
	"os"
)

func lockFile(*os.File) error {
	return errors.New("a durable server needs Linux, macOS or another Unix; here only --dev works")
}
