// Package keyring turns the wrapped keys that Raft holds into ciphers and
// signers. It decides nothing about when keys change; package store does.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/internal/uuid"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

const signingKeyBits = 2048

// Keyring unwraps each key once. It is safe for concurrent use.
type Keyring struct {
	seal *sealkey.Set
	keys sync.Map // key ID → *Key; the material of an ID never changes
}

// New returns a keyring that unwraps with the given seal keys.
func New(seal *sealkey.Set) *Keyring { return &Keyring{seal: seal} }

// Key returns the key with that ID, which records must hold unless it was used before.
func (k *Keyring) Key(records state.Reader, id string) (*Key, error) {
	if key, ok := k.keys.Load(id); ok {
		return key.(*Key), nil
	}
	stored, ok := state.Get[*storepb.RootKey](records, id)
	if !ok {
		return nil, fmt.Errorf("key %s is missing from the keyring", id)
	}
	encoded, err := k.unwrap(id, stored.Value)
	if err != nil {
		return nil, err
	}
	key, err := newKey(id, encoded)
	if err != nil {
		return nil, fmt.Errorf("key %s is damaged: %w", id, err)
	}
	k.keys.Store(id, key)
	return key, nil
}

// Open decrypts what [Key.Seal] made for the same binding.
func (k *Keyring) Open(records state.Reader, sealed state.Sealed, binding Binding) ([]byte, error) {
	key, err := k.Key(records, sealed.KeyID)
	if err != nil {
		return nil, err
	}
	plain, err := key.aead.Open(nil, nil, sealed.Ciphertext, binding.with(key.ID))
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: it is damaged, or was not encrypted for this place", binding)
	}
	return plain, nil
}

// Rewrap returns a copy of stored whose material is wrapped by the seal key to.
func (k *Keyring) Rewrap(id string, stored *storepb.RootKey, to sealkey.Key) (*storepb.RootKey, error) {
	encoded, err := k.unwrap(id, stored)
	if err != nil {
		return nil, err
	}
	rewrapped := proto.CloneOf(stored)
	rewrapped.SealKeyId, rewrapped.Wrapped = to.ID(), to.Wrap(encoded, wrapContext(id))
	return rewrapped, nil
}

func (k *Keyring) unwrap(id string, stored *storepb.RootKey) ([]byte, error) {
	seal, ok := k.seal.Lookup(stored.SealKeyId)
	if !ok {
		return nil, structs.Errorf(structs.ErrUnavailable, "key %s is wrapped by seal key %s, which this server does not have", id, stored.SealKeyId)
	}
	encoded, err := seal.Unwrap(stored.Wrapped, wrapContext(id))
	if err != nil {
		return nil, fmt.Errorf("unwrap key %s: %w", id, err)
	}
	return encoded, nil
}

func wrapContext(id string) []byte { return []byte("keyring\x00" + id) }

// Material is a key that is not stored yet.
type Material struct {
	ID      string
	encoded []byte
}

// Generate makes a key. It takes a noticeable fraction of a second.
func Generate() (Material, error) {
	signer, err := rsa.GenerateKey(rand.Reader, signingKeyBits)
	if err != nil {
		return Material{}, fmt.Errorf("generate a signing key: %w", err)
	}
	material := &storepb.KeyMaterial{DataKey: make([]byte, 32), SigningKey: x509.MarshalPKCS1PrivateKey(signer)}
	rand.Read(material.DataKey)
	encoded, err := proto.Marshal(material)
	return Material{uuid.New(), encoded}, err
}

// Wrap returns the key as it may be stored.
func (m Material) Wrap(seal sealkey.Key) *storepb.RootKey {
	return &storepb.RootKey{SealKeyId: seal.ID(), Wrapped: seal.Wrap(m.encoded, wrapContext(m.ID))}
}

// Key is an unwrapped entry of the keyring.
type Key struct {
	ID string
	// Signer returns the RS256 key. Few keys ever sign, so it is parsed on first use.
	Signer func() (*rsa.PrivateKey, error)
	aead   cipher.AEAD
}

func newKey(id string, encoded []byte) (*Key, error) {
	var material storepb.KeyMaterial
	if err := proto.Unmarshal(encoded, &material); err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(material.DataKey)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	signer := sync.OnceValues(func() (*rsa.PrivateKey, error) { return x509.ParsePKCS1PrivateKey(material.SigningKey) })
	return &Key{ID: id, Signer: signer, aead: aead}, err
}

// Seal encrypts plain so that it opens only for the same binding.
func (k *Key) Seal(plain []byte, binding Binding) []byte {
	return k.aead.Seal(nil, nil, plain, binding.with(k.ID))
}
