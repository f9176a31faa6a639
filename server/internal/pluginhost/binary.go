package pluginhost

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/coffer/coffer/structs"
)

const maxBinarySize = 512 << 20

// ErrNoBinary is a plugin whose approved binary is missing or has changed.
var ErrNoBinary = errors.New("the approved binary is not here")

// Checksum returns the SHA-256, in hex, of the plugin called name in dir. The
// error matches [structs.ErrNotFound] if there is no such plugin, and
// [structs.ErrInvalid] if the name or the file cannot be one.
func Checksum(dir, name string) (string, error) {
	binary, err := read(dir, name)
	if err != nil {
		return "", err
	}
	return checksum(binary), nil
}

func checksum(binary []byte) string { return fmt.Sprintf("%x", sha256.Sum256(binary)) }

func readApproved(dir, name, approved string) ([]byte, error) {
	binary, err := read(dir, name)
	if err != nil {
		return nil, structs.Errorf(ErrNoBinary, "%s", err.Error())
	}
	if sum := checksum(binary); sum != approved {
		return nil, structs.Errorf(ErrNoBinary, "the binary %q has changed: its SHA-256 is %s, not the approved %s", name, sum, approved)
	}
	return binary, nil
}

func read(dir, name string) ([]byte, error) {
	// A valid name holds no separator or dot, so it cannot lead out of dir.
	if err := structs.ValidateName("plugin", name); err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, structs.Errorf(structs.ErrNotFound, "this server has no binary %q, as it was given no directory to look in", name)
	}
	path := filepath.Join(dir, name)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, structs.Errorf(structs.ErrNotFound, "this server has no binary %q in %s", name, dir)
	case err != nil:
		return nil, structs.Errorf(structs.ErrInvalid, "%w", err)
	case !info.Mode().IsRegular():
		return nil, structs.Errorf(structs.ErrInvalid, "%s is not a regular file", path)
	case info.Size() > maxBinarySize:
		return nil, structs.Errorf(structs.ErrInvalid, "%s has %d bytes; the limit is %d", path, info.Size(), maxBinarySize)
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, structs.Errorf(structs.ErrInvalid, "%w", err)
	}
	return binary, nil
}

// writeExecutable holds off forks while the file is open. A child forked then
// would keep it open for writing, and starting it would fail with ETXTBSY.
func writeExecutable(path string, binary []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, binary, 0o500)
}
