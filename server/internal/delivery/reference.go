package delivery

import (
	"cmp"
	"fmt"

	"github.com/coffer/coffer/internal/itemref"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/store"
	"github.com/coffer/coffer/structs"
)

// A reference names an item of a variable, in place of its value.
type reference struct {
	key  structs.Key
	item string
}

// isReference reports whether text is meant as a [reference].
func isReference(text string) bool { return itemref.Is(text) }

// parseReference puts a reference that names no namespace in the default one.
// Its error never quotes the text, which may be a secret given by mistake.
func parseReference(text string) (reference, error) {
	ref, err := itemref.Parse(text)
	if err != nil {
		return reference{}, structs.Errorf(structs.ErrInvalid, "a reference looks like coffer://PATH#ITEM or coffer://PATH?namespace=NAME#ITEM, with %%25 for a %% in ITEM")
	}
	ref.Key.Namespace = cmp.Or(ref.Key.Namespace, structs.DefaultNamespace)
	return reference{ref.Key, ref.Item}, nil
}

// referencesOf returns a destination's references, by field.
func referencesOf(d *storepb.Destination) map[string]reference {
	references := map[string]reference{}
	for field, value := range d.GetConfig() {
		if ref, err := parseReference(value); err == nil {
			references[field] = ref
		}
	}
	return references
}

// resolve returns the value of the item that a reference names.
func resolve(tx *store.Tx, ref reference) (string, error) {
	content, err := contentOf(tx, ref.key)
	if _, ok := content.Items[ref.item]; err == nil && !ok {
		err = fmt.Errorf("there is no variable %s with an item %.128q", ref.key, ref.item)
	}
	return content.Items[ref.item], err
}
