package cluster

import (
	"archive/zip"
	"errors"
	"os"
	"strings"
	"testing"
)

// Each archive is the data directory of a lone node, in a format that has been
// released. Add one when the format changes, and never replace one.
func TestReleasedFormatsStillLoad(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("testdata/format-1.zip")
	must(t, err)
	s := newServer(t, "upgraded")
	must(t, errors.Join(os.CopyFS(s.config.DataDir, archive), archive.Close()))
	s.start()
	s.expect("restored", "1")
	s.expect("snapshotted", "2")
	s.expect("logged", "3")
	s.put("new", "4")
	if index := s.machine.Index(); index <= 1000 {
		t.Errorf("index %d is below that of the restored backup", index)
	}
}

func TestUnknownFormatsStopTheNode(t *testing.T) {
	t.Parallel()
	s := newServer(t, "older").start()
	s.put("a", "1")
	_, _ = s.propose(t.Context(), nil, entryRestore+1, 1, nil)
	mustFail(t, <-s.Failed(), nil, "needs a newer version")

	const header = `{"Format":2}`
	err := (&fsm{}).load(strings.NewReader("\x00\x00\x00\x0c" + header))
	mustFail(t, err, nil, "snapshot format 2")
}
