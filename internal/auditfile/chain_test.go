package auditfile

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coffer/coffer/internal/sealkey"
)

var testKey = sealkey.Generate()

// disk is a file that takes only so many more bytes.
type disk struct {
	bytes.Buffer
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

func (d *disk) attach(t *testing.T, chain *Chain) {
	t.Helper()
	if err := chain.Attach(bytes.NewReader(d.Bytes()), int64(d.Len())); err != nil {
		t.Fatalf("attach to %q: %v", d, err)
	}
}

// writeFile continues chain in a new file, and returns its lines.
func writeFile(t *testing.T, chain *Chain, paths ...string) []string {
	t.Helper()
	file := &disk{room: 1 << 30}
	file.attach(t, chain)
	for _, path := range paths {
		if err := chain.Append(file, testKey, "n1", time.Now(), Encode(Event{Operation: "var.read", Path: path})); err != nil {
			t.Fatal(err)
		}
	}
	return slices.Collect(strings.Lines(file.String()))
}

func verify(files ...string) (Summary, error) {
	verifier := NewVerifier(sealkey.NewSet(testKey))
	for _, file := range files {
		if err := verifier.Verify(strings.NewReader(file)); err != nil {
			return Summary{}, err
		}
	}
	return verifier.Summary(), nil
}

func TestVerifyNamesTheTampering(t *testing.T) {
	var chain, stranger Chain
	a, b, other := writeFile(t, &chain, "a", "b", "c"), writeFile(t, &chain, "d", "e"), writeFile(t, &stranger, "x", "y")
	older, newer := strings.Join(a, ""), strings.Join(b, "")
	if got, err := verify(older, newer); err != nil || got.Records != 5 || got.FirstSeq != 1 || got.LastSeq != 5 {
		t.Fatalf("both files: %+v, %v", got, err)
	}
	if got, err := verify(newer); err != nil || got.FirstSeq != 4 {
		t.Fatalf("the newer file alone: %+v, %v", got, err)
	}
	for want, files := range map[string][]string{
		"line 2: the record was edited":     {strings.Replace(older, `"Path":"b"`, `"Path":"z"`, 1)},
		"line 2: record 3 follows record 1": {a[0] + a[2]},
		"line 3: record 2 follows record 2": {a[0] + a[1] + a[1]},
		"line 1: the lines before record 2": {a[1] + a[2]},
		"line 1: record 4 follows record 2": {a[0] + a[1], newer},
		"line 1: a new chain starts":        {newer, older},
		"line 2: record 2 belongs to anoth": {a[0] + other[1]},
		"line 2: not an audit record":       {a[0] + "forged" + tornEnding + a[1]},
		"line 3: not an audit record":       {a[0] + a[1] + strings.Repeat("x", maxLineLength) + a[2]},
		"line 4: not an audit record":       {older + "{}\n"},
		"no audit records":                  {""},
		"format version 2":                  {strings.Replace(older, `"Version":1`, `"Version":2`, 1)},
	} {
		if _, err := verify(files...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryChangedByteIsFound(t *testing.T) {
	file := []byte(strings.Join(writeFile(t, new(Chain), "a", "b"), ""))
	for i := range len(file) - 1 { // without its newline, the last line is a cut-off tail
		for _, flip := range []byte{0x01, 0x20} {
			file[i] ^= flip
			if _, err := verify(string(file)); err == nil {
				t.Errorf("a change at byte %d passes: %s", i, file)
			}
			file[i] ^= flip
		}
	}
}

func TestHostileTextStaysOneBoundedRecord(t *testing.T) {
	text := "\"}\n\xff" + strings.Repeat("\x00", 1<<20)
	event := Event{Index: 1, Count: 1}
	for _, field := range reflect.ValueOf(&event).Elem().Fields() {
		if field.Kind() == reflect.String {
			field.SetString(text)
		}
	}
	var file bytes.Buffer
	if err := new(Chain).Append(&file, testKey, "n1", time.Now(), Encode(event)); err != nil {
		t.Fatal(err)
	}
	if got, err := verify(file.String()); err != nil || got.Records != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTheChainSurvivesWritesTornAnywhere(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for firstTear := range 700 {
		file, chain := new(disk), new(Chain)
		var acknowledged []string
		for i, room := range []int{firstTear, random.IntN(12), random.IntN(900), random.IntN(900), 1 << 20} {
			if random.IntN(2) == 0 { // a restart
				chain = new(Chain)
				file.attach(t, chain)
			}
			file.room = room
			path := strings.Repeat("p", i+1)
			if chain.Append(file, testKey, "n1", time.Now(), Encode(Event{Path: "first"}, Event{Path: path})) == nil {
				acknowledged = append(acknowledged, path)
			}
		}
		summary, err := verify(file.String())
		if err != nil || summary.Records != summary.LastSeq || len(acknowledged) == 0 {
			t.Fatalf("%+v, %v:\n%s", summary, err, file)
		}
		for _, path := range acknowledged {
			if !strings.Contains(file.String(), `"Path":"`+path+`"`) {
				t.Fatalf("the record of %q is missing:\n%s", path, file)
			}
		}
	}
}

func TestATornLineCannotBeChangedLater(t *testing.T) {
	file, chain := &disk{room: 20}, new(Chain)
	if chain.Append(file, testKey, "n1", time.Now(), Encode(Event{})) == nil {
		t.Fatal("a torn write succeeded")
	}
	file.room = 1 << 20
	if err := chain.Append(file, testKey, "n1", time.Now(), Encode(Event{})); err != nil {
		t.Fatal(err)
	}
	if got, err := verify(file.String()); err != nil || got.Torn != 1 {
		t.Errorf("got %+v, %v, want one torn line", got, err)
	}
	_, rest, _ := strings.Cut(file.String(), "\n")
	for _, changed := range []string{rest, "other" + tornEnding + rest} {
		if _, err := verify(changed); err == nil {
			t.Errorf("passes: %s", changed)
		}
	}
}
