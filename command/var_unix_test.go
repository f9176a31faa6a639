//go:build unix

package command_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coffer/coffer/structs"
)

// background starts a command, and returns a function that waits for its end.
func (u user) background(args ...string) (wait func() outcome) {
	done := make(chan outcome, 1)
	go func() { done <- u.try(args...) }()
	return func() outcome { return <-done }
}

// awaitFile waits for a file in the user's home.
func (u user) awaitFile(name string) {
	u.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(u.home, name)); err == nil {
			return
		}
	}
	u.t.Fatalf("%s never appeared", name)
}

// untilGo is shell that makes the file "started", then waits for the file "go".
const untilGo = `touch "$HOME/started"; while [ -d "$HOME" ] && [ ! -e "$HOME/go" ]; do sleep 0.02; done`

func TestEdit(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	u := newAdmin(t).with("XDG_RUNTIME_DIR=" + scratch)
	editing := func(script string) user {
		// Like many editors, it leaves a backup beside the file.
		return u.with("EDITOR=sh " + u.file("editor", `cp "$1" "$1~"; `+script))
	}
	editing(`echo 'pin: 007' >> "$1"; ls -ld "$1" "${1%/*}"`).run("var", "edit", "a").shows("drwx------", "-rw-------", scratch)
	u.piping(everyByte).run("var", "patch", "--base64", "a", "store=-", "secret="+marker)
	editing(`sed 's/007/008/' "$1~" > "$1"`).run("var", "edit", "a").says(`Changed "pin" of`)
	u.run("var", "get", "--item", "store", "a").prints(everyByte)

	index := u.index("a")
	editing(`true`).run("var", "edit", "a").says("No changes")
	editing(`echo 'pin2: 1' >> "$1"; exit 1`).fail("var", "edit", "a").says("the editor failed")
	editing(`echo 'k: "`+marker+`' >> "$1"`).fail("var", "edit", "a").says("line ")
	editing(`: > "$1"`).fail("var", "edit", "a").says("no items are left")
	if got := u.index("a"); got != index {
		t.Errorf("the index went from %s to %s", index, got)
	}

	wait := editing(`echo 'mine: 1' >> "$1"; `+untilGo).background("var", "edit", "a")
	u.awaitFile("started")
	u.run("var", "patch", "a", "theirs=1")
	u.file("go", "")
	wait().says("Someone else wrote")
	if items := u.variable("a").Items; items["theirs"] != "1" || items["mine"] != "" || items["pin"] != "008" {
		t.Errorf("items = %v", items)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestAnExportNeverReplacesALink(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	u.seed("a")
	link := filepath.Join(u.home, "link")
	if err := os.Symlink(u.file("target", ""), link); err != nil {
		t.Fatal(err)
	}
	u.fail("var", "export", "--force", "a", link).says("is a link")
}

func TestLockRunsOneCommandAtATime(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	u.seed("a")
	holder := u.background("var", "lock", "a", untilGo+`; touch "$HOME/finished"`)
	u.awaitFile("started")
	u.run("var", "lock", "-early-return", "a", "echo", "ran").prints("")
	u.fail("var", "lock", "--timeout", "1ms", "--backoff", "1ms", "a", "echo", "ran").says("another holds")
	u.fail("var", "put", "--force", "a", "k=v").says("locked")
	waiter := u.background("var", "lock", "--backoff", "10ms", "a", `ls "$HOME"`)
	u.file("go", "")
	if o := holder(); o.code != 0 {
		t.Errorf("the holder exited with %d: %s", o.code, o.stderr)
	}
	waiter().shows("finished")

	u.run("var", "lock", "a", "--", "printf", "%s|", "-ttl", "two words", "$HOME").prints("-ttl|two words|$HOME|")
	if o := u.try("var", "lock", "a", "exit 7"); o.code != 7 {
		t.Errorf("exit code = %d, want the command's 7", o.code)
	}
	u.fail("var", "lock", "a", "no-such-program", "x").says("no-such-program")
	if lock := u.variable("a").Lock; lock != nil {
		t.Errorf("still locked: %v", lock)
	}
	u.wantItems("a", structs.Items{"from": "a"})

	u.run("var", "lock", "@"+u.file("lock.hcl", `path = "b"`+"\n"+`items { holder = "me" }`), "true")
	u.wantItems("b", structs.Items{"holder": "me"})

	// A lock raises the index, which must not get in the way of undoing a write.
	u.run("var", "patch", "b", "holder=you")
	u.run("var", "lock", "b", "true")
	u.run("var", "rollback", "b")
	u.wantItems("b", structs.Items{"holder": "me"})
}

func TestLosingTheLockStopsTheCommand(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	holder := u.background("var", "lock", "-ttl", "10s", "a", `trap 'echo stopped; exit 0' TERM; `+untilGo)
	u.awaitFile("started")
	if _, err := u.server.Admin.ReleaseLock(t.Context(), "a", u.variable("a").Lock.ID); err != nil {
		t.Fatal(err)
	}
	if o := holder().says("lost the lock"); o.code != 1 || !strings.Contains(o.stdout, "stopped") {
		t.Errorf("exit code %d, output %q", o.code, o.stdout)
	}
}
