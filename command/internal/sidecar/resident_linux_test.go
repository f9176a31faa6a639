package sidecar

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSheddingDropsOnlyPagesThatTheirFileHolds(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, content := t.TempDir(), bytes.Repeat([]byte("f"), 1<<20)
	mapFile := func(name string, use func([]byte)) []byte {
		must(os.WriteFile(filepath.Join(dir, name), content, 0o600))
		file, err := os.Open(filepath.Join(dir, name))
		must(err)
		pages, err := unix.Mmap(int(file.Fd()), 0, len(content), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
		must(errors.Join(err, file.Close()))
		t.Cleanup(func() { must(unix.Munmap(pages)) })
		use(pages)
		must(unix.Mprotect(pages, unix.PROT_READ))
		return pages
	}
	residentKiB := func(name string) string {
		smaps, err := os.ReadFile("/proc/self/smaps")
		must(err)
		return string(regexp.MustCompile(`(?s)/` + name + `\n.*?\nRss: +(\d+)`).FindSubmatch(smaps)[1])
	}
	intact := func(pages []byte) {
		if !bytes.Equal(pages, content) {
			t.Error("the mapping differs from its file")
		}
	}
	read := mapFile("read", intact)
	relocated := mapFile("relocated", func(pages []byte) { pages[0] = 'r' })

	before := residentKiB("read")
	shedMemory()
	if after := residentKiB("read"); before == "0" || after != "0" {
		t.Errorf("resident: %s KiB before and %s KiB after, want some and none", before, after)
	}
	intact(read)
	if relocated[0] != 'r' {
		t.Error("a page that was changed went back to its file's content")
	}
}
