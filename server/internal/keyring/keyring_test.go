package keyring

import (
	"strings"
	"testing"

	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

func TestCiphertextOpensOnlyInItsPlace(t *testing.T) {
	material, err := Generate()
	if err != nil {
		t.Fatal(err)
	}
	ring := New(sealkey.NewSet(sealkey.Generate()))
	for _, id := range []string{"one", "twin"} { // the same material under two IDs
		key, err := newKey(id, material.encoded)
		if err != nil {
			t.Fatal(err)
		}
		ring.keys.Store(id, key)
	}
	key, _ := ring.Key(nil, "one")
	home := ForVariable(structs.Key{Namespace: "prod", Path: "db"})
	sealed := state.Sealed{KeyID: "one", Ciphertext: key.Seal([]byte("secret"), home)}
	if plain, err := ring.Open(nil, sealed, home); string(plain) != "secret" {
		t.Fatalf("in its own place: %q, %v", plain, err)
	}
	for _, elsewhere := range []Binding{
		ForVariable(structs.Key{Namespace: "prod", Path: "db2"}),
		ForVariable(structs.Key{Namespace: "test", Path: "db"}),
		ForVariable(structs.Key{Namespace: "pro", Path: "ddb"}),
		ForRecord("prod", "db"),
	} {
		if _, err := ring.Open(nil, sealed, elsewhere); err == nil {
			t.Errorf("it opens as %s", elsewhere)
		}
	}
	if _, err := ring.Open(nil, state.Sealed{KeyID: "twin", Ciphertext: sealed.Ciphertext}, home); err == nil {
		t.Error("it opens under another key's ID")
	}
}

func TestMissingSealKeyIsNamed(t *testing.T) {
	material, err := Generate()
	if err != nil {
		t.Fatal(err)
	}
	absent := sealkey.Generate()
	_, err = New(sealkey.NewSet(sealkey.Generate())).unwrap(material.ID, material.Wrap(absent))
	if err == nil || !strings.Contains(err.Error(), absent.ID()) || !strings.Contains(err.Error(), material.ID) {
		t.Errorf("got %v", err)
	}
}
