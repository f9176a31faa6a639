package keyring

import (
	"fmt"

	"github.com/coffer/coffer/structs"
)

// Binding is the place that a ciphertext belongs in. Moved anywhere else, it
// does not decrypt.
type Binding struct{ table, group, name string }

// ForVariable binds to a variable's namespace and path.
func ForVariable(key structs.Key) Binding { return Binding{"variable", key.Namespace, key.Path} }

// ForRecord binds to a record's kind and ID.
func ForRecord(kind, id string) Binding { return Binding{"record", kind, id} }

func (b Binding) String() string { return fmt.Sprintf("%s %s %q", b.table, b.group, b.name) }

// with returns the associated data. Only the last part could hold a NUL.
func (b Binding) with(keyID string) []byte {
	data := make([]byte, 0, len(keyID)+len(b.table)+len(b.group)+len(b.name)+3)
	for _, part := range [...]string{keyID, b.table, b.group} {
		data = append(append(data, part...), 0)
	}
	return append(data, b.name...)
}
