//go:build peers

package console

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/coffer/coffer/structs"
)

func TestPeerConsoleReportsAWriteAfterItsDialogHasClosed(t *testing.T) {
	b := signedIn(t)
	weak := items("password", "changeme")
	oldest := b.put("app/db", weak)
	b.put("app/db", items("password", "a better one"))
	b.server.CLI().MustRun("policy", "enable", "hygiene")
	b.visit("history?path=app/db")
	b.press(versionName(oldest))
	b.press("Roll back to this version")
	b.press("Roll back")
	b.wantStored("app/db", weak)
	b.see("placeholder")
}

func TestPeerConsoleTellsALockedVariableFromADeletedOne(t *testing.T) {
	b := signedIn(t)
	ctx, admin := t.Context(), b.server.Client()
	held, _, err := admin.AcquireLock(ctx, "app/db", structs.Lock{TTL: structs.Duration(time.Hour)}, items("keep", "1", "drop", "2"))
	b.check(err)
	b.visit("edit?path=app/db")
	b.press("Remove drop")
	b.press("Save")
	b.see("this variable is locked")
	_, err = admin.ReleaseLock(ctx, "app/db", held.Lock.ID)
	b.check(err)
	b.put("app/db", items("keep", "theirs", "drop", "2"))
	b.press("Save")
	b.press("Keep my changes")
	b.press("Save")
	b.wantStored("app/db", items("keep", "theirs"))

	b.press("Edit")
	b.see("Show and edit")
	b.server.CLI().MustRun("var", "delete", "app/db")
	b.press("Save")
	b.see("this variable has been deleted.")
	b.press("Keep my changes")
	b.press("Save")
	b.wantStored("app/db", items("keep", "theirs"))
}

func TestPeerConsoleChangesNothingPastedInSilence(t *testing.T) {
	b := signedIn(t)
	b.visit("new")
	b.write("Path", strings.Repeat("p", 513))
	b.write("Item name", "text")
	b.focus("Value of the item")
	b.paste("one\r\ntwo")
	b.see("Pasted carriage returns become line feeds")
	b.press("Create")
	b.see("512")
}

func TestPeerConsoleClosesADialogWithItsPage(t *testing.T) {
	b := signedIn(t)
	b.put("app/db", items("k", "v"))
	b.visit("variable?path=app/db")
	b.press("Delete")
	b.see("Delete app/db?")
	evaluate[bool](b, `() => !history.back()`)
	b.await(`() => location.hash === "" && !document.querySelector("dialog")`)
}

func TestPeerConsoleLeavesTheUserWhereTheyWentDuringASave(t *testing.T) {
	b := signedIn(t)
	b.put("app/db", items("k", "v"))
	b.visit("edit?path=app/db")
	b.focus("Save")
	b.server.Pause()
	b.keys(kb.Enter)
	b.visit("new")
	b.write("Item name", "unsaved")
	b.server.Resume()
	b.see("Saved")
	b.await(`() => location.hash === "#/new"`)
}
