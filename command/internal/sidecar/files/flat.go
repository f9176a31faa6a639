package files

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// manifestName is the file in which the flat layout lists its own, one a line.
const manifestName = "..items"

// flat is the layout for systems without links. Each file is replaced in one
// step, and all of them in quick succession.
type flat struct{}

func (flat) owned(root *os.Root) ([]string, error) {
	manifest, err := root.ReadFile(manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := slices.DeleteFunc(strings.Split(string(manifest), "\n"), func(name string) bool { return !isPlainName(name) })
	slices.Sort(names)
	return slices.Compact(names), err
}

func (flat) publish(root *os.Root, set Set, old []string, access Access) error {
	names := slices.Sorted(maps.Keys(set))
	// A file is listed for as long as it may exist, whenever we are interrupted.
	if err := replaceAll(root, manifest(slices.Concat(old, names)), access); err != nil {
		return err
	}
	if err := replaceAll(root, set, access); err != nil {
		return err
	}
	if err := removeOthers(root, old, set); err != nil {
		return err
	}
	return replaceAll(root, manifest(names), access)
}

func (flat) sweep(*os.Root, time.Duration) {}

func manifest(names []string) Set { return Set{manifestName: []byte(strings.Join(names, "\n"))} }

func replaceAll(root *os.Root, set Set, access Access) error {
	staged := make(map[string]string, len(set))
	defer func() {
		for _, temporary := range staged {
			_ = root.Remove(temporary)
		}
	}()
	for name, data := range set {
		staged[name] = temporaryName()
		if err := create(root, staged[name], data, access); err != nil {
			return err
		}
	}
	for name, temporary := range staged {
		if err := root.Rename(temporary, name); err != nil {
			return err
		}
		delete(staged, name)
	}
	return nil
}
