package files

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/coffer/coffer/structs"
)

const maxNameLength = 255

// Set holds the contents of files by name.
type Set map[string][]byte

// A layout is a way of keeping a Set in a directory that may hold other things.
type layout interface {
	// owned lists, in order, the names that an earlier publish left.
	owned(root *os.Root) ([]string, error)
	// publish makes set the directory's files, in place of the old names.
	publish(root *os.Root, set Set, old []string, access Access) error
	// sweep removes what has been out of use for the given time.
	sweep(root *os.Root, grace time.Duration)
}

// Dir keeps a directory filled with a file per item. It leaves alone whatever
// it did not put there.
type Dir struct {
	path    string
	access  Access
	layout  layout
	written Set // nil until the first write
}

// NewDir returns a Dir. It creates nothing yet.
func NewDir(path string, access Access) *Dir {
	d := &Dir{path: filepath.Clean(path), access: access, layout: &linked{}}
	if runtime.GOOS == "windows" { // where making a link takes a privilege
		d.layout = flat{}
	}
	return d
}

// Write makes set the directory's files, and reports whether that changed any.
// A name that cannot be used is left out and named in the error; the others are
// still written.
func (d *Dir) Write(set Set) (changed bool, err error) {
	if d.written != nil && maps.EqualFunc(set, d.written, bytes.Equal) {
		return false, nil
	}
	root, err := openRoot(d.path, d.access)
	if err != nil {
		return false, err
	}
	defer root.Close()
	old, err := d.layout.owned(root)
	if err != nil {
		return false, err
	}
	set, unusable := usable(root, set, old)
	if d.written != nil && maps.EqualFunc(set, d.written, bytes.Equal) {
		return false, unusable
	}
	// The first write goes ahead even if it is no change, to set the access.
	changed = d.written != nil || !holdsAll(root, set, old)
	d.written = nil
	if err := d.layout.publish(root, set, old, d.access); err != nil {
		return false, errors.Join(withoutPath(err), unusable)
	}
	d.written = set
	return changed, unusable
}

// Sweep removes earlier values that have been out of use for grace, which is
// the time that a reader has to finish with them.
func (d *Dir) Sweep(grace time.Duration) {
	if root, err := os.OpenRoot(d.path); err == nil {
		defer root.Close()
		d.layout.sweep(root, grace)
	}
}

// usable returns the part of set that can be written, and why the rest cannot.
func usable(root *os.Root, set Set, owned []string) (Set, error) {
	var faults structs.Faults
	kept := make(Set, len(set))
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if !isPlainName(name) {
			faults.Addf("item %.128q is not a plain file name", name)
		} else if _, ours := slices.BinarySearch(owned, name); !ours && exists(root, name) {
			faults.Addf("item %q would replace a file that coffer did not write", name)
		} else {
			kept[name] = set[name]
		}
	}
	return kept, faults.Err()
}

// isPlainName reports whether name is that of one file, and not of one that a
// layout keeps for itself.
func isPlainName(name string) bool {
	return filepath.IsLocal(name) && name != "." && !strings.HasPrefix(name, "..") && len(name) <= maxNameLength &&
		!strings.ContainsAny(name, `/\`) && !strings.ContainsFunc(name, unicode.IsControl)
}

func exists(root *os.Root, name string) bool {
	_, err := root.Lstat(name)
	return err == nil
}

func holdsAll(root *os.Root, set Set, names []string) bool {
	return len(names) == len(set) && !slices.ContainsFunc(names, func(name string) bool {
		data, wanted := set[name]
		return !wanted || !holds(root, name, data)
	})
}
