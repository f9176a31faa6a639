package sealkey

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/coffer/coffer/internal/durable"
)

// CreateFile durably writes a new key to a file that only its owner can read.
// It never replaces a file.
func CreateFile(path string) error {
	if err := createFile(path); err != nil {
		return fmt.Errorf("create the seal key file: %w", err)
	}
	return nil
}

func createFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(Generate().Encode() + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return durable.SyncDir(filepath.Dir(path))
}
