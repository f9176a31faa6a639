package structs

// KeyState is where a keyring key is in its life.
type KeyState string

// The states of a key.
const (
	KeyPrepublished KeyState = "prepublished" // public, and active from its PublishTime
	KeyActive       KeyState = "active"       // encrypts and signs; there is exactly one
	KeyRekeying     KeyState = "rekeying"     // what it protects is moving to the active key
	KeyInactive     KeyState = "inactive"     // only decrypts and verifies
)

// RootKey describes an entry of the keyring, without its key material. Times
// are Unix nanoseconds.
type RootKey struct {
	KeyID       string
	Algorithm   string
	State       KeyState
	CreateTime  int64
	PublishTime int64
	CreateIndex uint64
	ModifyIndex uint64
}

// KeyRotation holds the options of a keyring rotation. They exclude each other.
type KeyRotation struct {
	// Full re-encrypts everything under the new key, in the background.
	Full bool
	// PublishTime, in Unix nanoseconds, delays the new key's use until then.
	PublishTime int64
}
