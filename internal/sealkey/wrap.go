package sealkey

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"slices"
)

// A wrapped secret is this version byte, the key's ID, and AES-256-GCM output.
const (
	wrapVersion    = 1
	wrapHeaderSize = 1 + idLength
)

// Wrap encrypts a small secret. The result names the key, and opens only with
// the same context.
func (k Key) Wrap(plain, context []byte) []byte {
	header := append([]byte{wrapVersion}, k.id...)
	return k.wrapper().Seal(header, nil, plain, slices.Concat(header, context))
}

// Unwrap is the inverse of [Key.Wrap].
func (k Key) Unwrap(wrapped, context []byte) ([]byte, error) {
	id, err := wrappedBy(wrapped)
	if err != nil {
		return nil, err
	}
	if id != k.id {
		return nil, fmt.Errorf("it was sealed with seal key %s, not %s", id, k.id)
	}
	header, sealed := wrapped[:wrapHeaderSize], wrapped[wrapHeaderSize:]
	plain, err := k.wrapper().Open(nil, nil, sealed, slices.Concat(header, context))
	if err != nil {
		return nil, fmt.Errorf("what seal key %s sealed has been altered", id)
	}
	return plain, nil
}

// wrappedBy returns the ID of the key that a result of [Key.Wrap] names.
func wrappedBy(wrapped []byte) (keyID string, err error) {
	if len(wrapped) > 0 && wrapped[0] != wrapVersion {
		return "", fmt.Errorf("sealed data has version %d, which this coffer does not know", wrapped[0])
	}
	if len(wrapped) < wrapHeaderSize || !ValidID(string(wrapped[1:wrapHeaderSize])) {
		return "", errors.New("sealed data is damaged")
	}
	return string(wrapped[1:wrapHeaderSize]), nil
}

func (k Key) wrapper() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(k.Derive("wrap")))))
}
