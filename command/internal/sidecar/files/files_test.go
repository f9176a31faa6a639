//go:build unix

package files

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var private = Access{Mode: 0o600, UID: -1, GID: -1}

// eachLayout runs test with a way to open, and reopen, one directory.
func eachLayout(t *testing.T, test func(t *testing.T, path string, open func(Access) *Dir)) {
	for name, newLayout := range map[string]func() layout{"linked": func() layout { return &linked{} }, "flat": func() layout { return flat{} }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "deep", "secrets")
			test(t, path, func(access Access) *Dir {
				d := NewDir(path, access)
				d.layout = newLayout()
				return d
			})
		})
	}
}

func mustWrite(t *testing.T, d *Dir, set Set, wantChanged bool) {
	t.Helper()
	if changed, err := d.Write(set); err != nil || changed != wantChanged {
		t.Fatalf("Write = %t, %v; want %t", changed, err, wantChanged)
	}
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "..") {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				t.Fatal(err)
			}
			got[entry.Name()] = string(data)
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("files = %q, want %q", got, want)
	}
}

func wantAccess(t *testing.T, path string, want Access) {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	stat := info.Sys().(*syscall.Stat_t)
	if got := (Access{info.Mode().Perm(), int(stat.Uid), int(stat.Gid)}); got != want {
		t.Errorf("%s has access %+v, want %+v", path, got, want)
	}
}

func TestDirFollowsItsItemsAcrossRestarts(t *testing.T) {
	eachLayout(t, func(t *testing.T, path string, open func(Access) *Dir) {
		d, first := open(private), Set{"a": []byte("1\n"), ".b c": {0, 255}, "empty": nil}
		mustWrite(t, d, first, true)
		mustWrite(t, d, first, false)
		wantFiles(t, path, map[string]string{"a": "1\n", ".b c": "\x00\xff", "empty": ""})

		mustWrite(t, open(private), first, false)
		mustWrite(t, open(private), Set{"a": []byte("2"), "new": []byte("3")}, true)
		wantFiles(t, path, map[string]string{"a": "2", "new": "3"})
	})
}

func TestDirWritesNothingOutsideOrOverOthersFiles(t *testing.T) {
	eachLayout(t, func(t *testing.T, path string, open func(Access) *Dir) {
		d := open(private)
		mustWrite(t, d, Set{"good": []byte("1")}, true)
		outside := filepath.Join(filepath.Dir(path), "outside")
		for _, err := range []error{
			os.WriteFile(filepath.Join(path, "token"), []byte("mine"), 0o600),
			os.WriteFile(outside, []byte("mine too"), 0o600),
			os.Symlink(outside, filepath.Join(path, "link")),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		bad := []string{"../x", "../outside", "/abs", "a/b", `a\b`, "", ".", "..", "..data", "..items", "a\nb", "a\x00", "token", "link"}
		set := Set{"good": []byte("2"), strings.Repeat("n", 256): nil}
		for _, name := range bad {
			set[name] = []byte("intruder")
		}
		for _, wantChanged := range []bool{true, false} {
			changed, err := d.Write(set)
			if changed != wantChanged || err == nil {
				t.Fatalf("Write = %t, %v; want %t and an error", changed, err, wantChanged)
			}
			for _, name := range bad {
				if !strings.Contains(err.Error(), "item "+strconv.Quote(name)) {
					t.Errorf("the error does not name %q: %v", name, err)
				}
			}
		}
		wantFiles(t, path, map[string]string{"good": "2", "token": "mine", "link": "mine too"})
		if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 2 {
			t.Errorf("beside the directory lie %v", entries)
		}
	})
}

func TestModeAndOwnerAreSetAtEveryWrite(t *testing.T) {
	want := Access{Mode: 0o440, UID: os.Getuid(), GID: os.Getgid()}
	if want.UID == 0 { // only root can give a file away
		want.UID, want.GID = 1234, 5678
	}
	eachLayout(t, func(t *testing.T, path string, open func(Access) *Dir) {
		d, single := open(want), filepath.Join(path, "sub", "rendered")
		for _, value := range []string{"first", "second"} {
			mustWrite(t, d, Set{"a": []byte(value)}, true)
			staged, err := Stage(single, []byte(value), want)
			if err != nil || !staged.Differs {
				t.Fatalf("Stage = %+v, %v", staged, err)
			}
			if err := staged.Commit(); err != nil {
				t.Fatal(err)
			}
			for _, file := range []string{filepath.Join(path, "a"), single} {
				wantAccess(t, file, want)
				target, _ := filepath.EvalSymlinks(file)
				wantAccess(t, filepath.Dir(target), Access{0o750, want.UID, want.GID})
			}
		}
		// A restart with another mode applies it, though no content changes.
		other := Access{0o400, want.UID, want.GID}
		mustWrite(t, open(other), Set{"a": []byte("second")}, false)
		wantAccess(t, filepath.Join(path, "a"), other)
	})
}

func TestReadersSeeOnlyWholePrivateAndMatchingFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path, single := filepath.Join(dir, "tls"), filepath.Join(dir, "single")
	d := NewDir(path, private)
	write := func(n int) {
		data := []byte(strings.Repeat(strconv.Itoa(1000+n), 4096))
		mustWrite(t, d, Set{"tls.crt": data, "tls.key": data}, true)
		staged, err := Stage(single, data, private)
		if err == nil {
			err = staged.Commit()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	write(0)

	var (
		readers sync.WaitGroup
		stop    atomic.Bool
		rounds  atomic.Int64
	)
	defer readers.Wait()
	defer stop.Store(true)
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil || len(data) != 4*4096 {
			t.Errorf("read %d bytes of %s: %v", len(data), path, err)
		}
		return string(data)
	}
	readers.Go(func() {
		for ; !stop.Load(); rounds.Add(1) {
			generation, _ := filepath.EvalSymlinks(filepath.Join(path, currentLink))
			if read(filepath.Join(generation, "tls.crt")) != read(filepath.Join(generation, "tls.key")) {
				t.Error("one generation holds two versions")
			}
			// Neither file is ever ahead of the other.
			crt, key, again := read(filepath.Join(path, "tls.crt")), read(filepath.Join(path, "tls.key")), read(filepath.Join(path, "tls.crt"))
			if crt > key || key > again {
				t.Errorf("read versions %.4s, %.4s, %.4s in turn", crt, key, again)
			}
			read(single)
			_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
				if info, err := entry.Info(); err == nil && name != dir && entry.Type() != fs.ModeSymlink && info.Mode()&0o077 != 0 {
					t.Errorf("%s has mode %v", name, info.Mode())
				}
				return nil
			})
		}
	})
	for n := 1; (n < 100 || rounds.Load() < 10) && n < 9000; n++ {
		write(n)
	}
}

func TestSweepRemovesOldValuesAfterTheirGrace(t *testing.T) {
	t.Parallel()
	path := t.TempDir()
	d := NewDir(path, private)
	generations := func() int {
		found, _ := filepath.Glob(filepath.Join(path, generationPrefix+"*"))
		return len(found)
	}
	for n := range maxRetired + 5 {
		mustWrite(t, d, Set{"a": []byte(strconv.Itoa(n))}, true)
		d.Sweep(time.Hour)
	}
	if got := generations(); got != maxRetired+1 {
		t.Errorf("%d generations within the grace, want %d", got, maxRetired+1)
	}
	NewDir(path, private).Sweep(0) // as after a crash
	if got := generations(); got != 1 {
		t.Errorf("%d generations after the grace, want 1", got)
	}
	wantFiles(t, path, map[string]string{"a": strconv.Itoa(maxRetired + 4)})
}

func TestStageReplacesOnlyRegularFiles(t *testing.T) {
	dir := t.TempDir()
	pipe, link := filepath.Join(dir, "pipe"), filepath.Join(dir, "link")
	if err := errors.Join(syscall.Mkfifo(pipe, 0o600), os.Symlink("elsewhere", link)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{pipe, link, dir} {
		if _, err := Stage(path, nil, private); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("Stage(%s): %v", path, err)
		}
	}
}

func TestParseAccess(t *testing.T) {
	for _, tc := range []struct {
		mode, owner string
		want        Access // zero for an error
	}{
		{"0600", "", private},
		{"640", "12:34", Access{0o640, 12, 34}},
		{"0440", ":34", Access{0o440, -1, 34}},
		{"0400", "root", Access{0o400, 0, -1}},
		{"4755", "", Access{}},
		{"0060", "", Access{}},
		{"rw", "", Access{}},
		{"0600", "no-such-user", Access{}},
		{"0600", "0:no-such-group", Access{}},
	} {
		got, err := ParseAccess(tc.mode, tc.owner)
		if (err != nil) != (tc.want == Access{}) || err == nil && got != tc.want {
			t.Errorf("ParseAccess(%q, %q) = %+v, %v; want %+v", tc.mode, tc.owner, got, err, tc.want)
		}
	}
}
