// Package durable writes files that survive a crash whole or not at all.
package durable

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// PartialSuffix ends the name of a file that [Replace] has not finished.
const PartialSuffix = ".partial"

// Replace puts a file that only its owner can read at path. It gets that name
// only once fill has succeeded and the contents are on disk.
func Replace(path string, fill func(*os.File) error) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*"+PartialSuffix)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return SyncDir(dir)
}

// SyncDir makes the names in a directory durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
