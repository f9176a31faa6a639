package sealkey

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("error = %v, want one with %q", err, words)
	}
}

// Stored data depends on these values. They come from Python's hmac module.
func TestDerivationNeverChanges(t *testing.T) {
	key := must(Parse("AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="))
	if got, want := key.ID(), "48923f453addc3c2"; got != want {
		t.Errorf("ID = %s, want %s", got, want)
	}
	if got, want := hex.EncodeToString(key.Derive("wrap")), "dbc40d80cf5371bb69cced924cabca8752e46ecb9b90e0c9cc255acc82eff30c"; got != want {
		t.Errorf("derived %s, want %s", got, want)
	}
}

func TestFormattingHidesTheKey(t *testing.T) {
	key := Generate()
	holder := struct{ key Key }{key}
	text := fmt.Sprintf("%v %#v %x %+v %#v %v", key, key, key, holder, holder, Source{Text: key.Encode()})
	for _, secret := range []string{key.Encode(), fmt.Sprintf("%d", key.secret()), fmt.Sprintf("%x", key.secret()), fmt.Sprintf("%#v", key.secret())[7:]} {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows the key", text)
		}
	}
}

func TestWrap(t *testing.T) {
	key, other, context := Generate(), Generate(), []byte("context")
	wrapped := key.Wrap([]byte("plain"), context)
	if got, err := NewSet(other, key).Unwrap(wrapped, context); err != nil || string(got) != "plain" {
		t.Fatalf("unwrapped %q, %v", got, err)
	}
	_, err := NewSet(other).Unwrap(wrapped, context)
	wantError(t, err, key.ID())
	_, err = key.Unwrap(wrapped, []byte("elsewhere"))
	wantError(t, err, "altered")
	for i := range wrapped {
		flipped := bytes.Clone(wrapped)
		flipped[i] ^= 1
		for _, bad := range [][]byte{wrapped[:i], flipped} {
			if _, err := key.Unwrap(bad, context); err == nil {
				t.Errorf("unwrapped %x", bad)
			}
		}
	}
}

func TestProof(t *testing.T) {
	key, now := Generate(), time.Unix(1e9, 0)
	set, proof := NewSet(Generate(), key), key.Prove("this", now)
	if id, err := set.Verify(proof, "this", now.Add(-proofWindow)); id != key.ID() || err != nil {
		t.Fatalf("verified %q, %v", id, err)
	}
	for _, c := range []struct{ proof, words string }{
		{"", "malformed"},
		{key.Prove("that", now), "not valid"},
		{strings.Replace(proof, ".1000000000.", ".1000000001.", 1), "not valid"},
		{Generate().Prove("this", now), "does not hold"},
		{key.Prove("this", now.Add(time.Hour)), "clocks"},
		{key.Prove("this", now.Add(-time.Hour)), "clocks"},
	} {
		_, err := set.Verify(c.proof, "this", now)
		wantError(t, err, c.words)
	}
}

func TestSources(t *testing.T) {
	a, b := Generate(), Generate()
	for _, source := range []Source{
		{Text: a.Encode() + "," + b.Encode()},
		{Text: "\ufeff# old\r\n" + a.Encode() + "\r\n\r\n" + b.Encode() + " # new\r\n" + a.Encode()},
		{Command: []string{"sh", "-c", "echo " + a.Encode() + " " + b.Encode()}},
	} {
		if set, err := Load(t.Context(), source); err != nil || !slices.Equal(set.IDs(), []string{a.ID(), b.ID()}) {
			t.Errorf("%v: %v", source, err)
		}
	}
	for words, source := range map[string]Source{
		"no seal key was given":  {},
		"in one way only":        {File: "f", Text: a.Encode()},
		"holds no key":           {Text: "# none"},
		"line 2: not a seal key": {Text: b.Encode() + "\n" + a.Encode()[:40]},
		"is over":                {Text: strings.Repeat(" ", maxSourceSize+1)},
		"where the path":         {File: a.Encode()},
		`3: "denied [key]"`:      {Command: []string{"sh", "-c", "echo denied " + a.Encode() + " >&2; exit 3"}},
	} {
		_, err := Load(t.Context(), source)
		if wantError(t, err, words); err != nil && strings.Contains(err.Error(), a.Encode()[:40]) {
			t.Errorf("%v shows the key", err)
		}
	}
}

func TestKeyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "seal.key")
	if _, err := Load(t.Context(), Source{File: path}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("loading a missing file: %v", err)
	}
	if err := CreateFile(path); err != nil {
		t.Fatal(err)
	}
	if err := CreateFile(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again: %v", err)
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("mode = %v", mode)
	}

	set := must(Load(t.Context(), Source{File: path}))
	first, second := set.Keys()[0], Generate()
	reload := func(text string) error {
		return errors.Join(os.WriteFile(path, []byte(text), 0o600), set.Reload(t.Context()))
	}
	if err := reload(second.Encode()); err != nil {
		t.Fatal(err)
	}
	wantError(t, reload("garbage"), "not a seal key")
	if _, kept := set.Lookup(first.ID()); !kept || !slices.Equal(set.IDs(), []string{second.ID()}) {
		t.Errorf("listed %v; first key kept: %v", set.IDs(), kept)
	}
}
