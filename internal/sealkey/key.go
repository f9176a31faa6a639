// Package sealkey holds the one secret that an operator guards, and everything
// that is done with it directly: deriving other keys, wrapping small secrets,
// and proving that one has it.
package sealkey

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
)

const (
	keySize = 32
	// idLength is the number of characters in a key's ID.
	idLength = 16
)

// Key is a seal key. The zero value is not usable. Compare keys by [Key.ID].
type Key struct {
	id     string
	secret func() []byte // a closure, which no formatting verb or encoder can look into
}

// Generate returns a new random key.
func Generate() Key {
	secret := make([]byte, keySize)
	rand.Read(secret)
	return newKey(secret)
}

// Parse is the inverse of [Key.Encode]. Its error never quotes text.
func Parse(text string) (Key, error) {
	secret, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || len(secret) != keySize {
		return Key{}, errors.New("not a seal key: want 32 bytes in base64, as `coffer operator seal generate` prints")
	}
	return newKey(secret), nil
}

func newKey(secret []byte) Key {
	k := Key{secret: func() []byte { return secret }}
	k.id = hex.EncodeToString(k.Derive("key id"))[:idLength]
	return k
}

// ID names the key and gives nothing away about it.
func (k Key) ID() string { return k.id }

// String returns the key's ID, so that a key is safe to log.
func (k Key) String() string { return k.id }

// Encode returns the secret itself, in the form that a key file holds.
func (k Key) Encode() string { return base64.StdEncoding.EncodeToString(k.secret()) }

// Derive returns 32 bytes that depend on the key and the purpose alone. Each
// use of the seal key has a purpose of its own.
func (k Key) Derive(purpose string) []byte {
	return must(hkdf.Key(sha256.New, k.secret(), []byte("coffer seal key v1"), purpose, keySize))
}

// ValidID reports whether text has the form of a key's ID. Check an ID that
// comes from outside before showing it.
func ValidID(text string) bool {
	raw, err := hex.DecodeString(text)
	return err == nil && len(text) == idLength && hex.EncodeToString(raw) == text
}

// must is for constructors that fail only on a wrong key size.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
