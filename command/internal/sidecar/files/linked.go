package files

import (
	"crypto/rand"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	currentLink      = "..data"
	generationPrefix = "..gen-"
	// maxRetired bounds the generations that rapid changes leave for slow readers.
	maxRetired = 64
)

// linked is the layout in which all files switch together, by one rename:
//
//	NAME   -> ..data/NAME
//	..data -> ..gen-X
//	..gen-X/NAME
type linked struct {
	retired []retirement // oldest first
}

type retirement struct {
	generation string
	at         time.Time
}

func linkTarget(name string) string { return currentLink + "/" + name }

func (*linked) owned(root *os.Root) ([]string, error) {
	entries, err := fs.ReadDir(root.FS(), ".")
	var names []string
	for _, entry := range entries {
		if target, _ := root.Readlink(entry.Name()); target == linkTarget(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (l *linked) publish(root *os.Root, set Set, old []string, access Access) error {
	generation := generationPrefix + rand.Text()
	err := fill(root, generation, set, access)
	if err == nil {
		err = point(root, generation)
	}
	if err != nil {
		_ = root.RemoveAll(generation)
		return err
	}
	for name := range set {
		if _, linked := slices.BinarySearch(old, name); !linked {
			if err := root.Symlink(linkTarget(name), name); err != nil {
				return err
			}
		}
	}
	return removeOthers(root, old, set)
}

func fill(root *os.Root, generation string, set Set, access Access) error {
	dir, err := makeDirectory(root, generation, access)
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, data := range set {
		if err := create(dir, name, data, access); err != nil {
			return err
		}
	}
	return nil
}

// point makes generation the current one.
func point(root *os.Root, generation string) error {
	temporary := temporaryName()
	if err := root.Symlink(generation, temporary); err != nil {
		return err
	}
	err := root.Rename(temporary, currentLink)
	if err != nil {
		_ = root.Remove(temporary)
	}
	return err
}

func (l *linked) sweep(root *os.Root, grace time.Duration) {
	entries, _ := fs.ReadDir(root.FS(), ".")
	current, _ := root.Readlink(currentLink)
	for _, entry := range entries {
		name := entry.Name()
		noted := slices.ContainsFunc(l.retired, func(r retirement) bool { return r.generation == name })
		if strings.HasPrefix(name, generationPrefix) && name != current && !noted {
			l.retired = append(l.retired, retirement{name, time.Now()})
		}
	}
	for len(l.retired) > maxRetired || len(l.retired) > 0 && time.Since(l.retired[0].at) >= grace {
		if oldest := l.retired[0].generation; oldest != current {
			_ = root.RemoveAll(oldest) // if it stays, the next sweep finds it again
		}
		l.retired = l.retired[1:]
	}
}

// removeOthers removes those of names that set does not have.
func removeOthers(root *os.Root, names []string, set Set) error {
	for _, name := range names {
		if _, wanted := set[name]; !wanted {
			if err := root.Remove(name); err != nil && !os.IsNotExist(err) {
				return err
			}
		}
	}
	return nil
}
