// Package itemref parses references, which name an item in place of its value:
//
//	coffer://PATH#ITEM
//	coffer://PATH?namespace=NAME#ITEM
//
// ITEM may be percent-encoded. A namespace that the text does not name is left
// empty, for the caller to choose. Errors may quote the text.
package itemref

import (
	"errors"
	"net/url"
	"strings"

	"github.com/coffer/coffer/structs"
)

// A Ref names one item of a variable.
type Ref struct {
	Key  structs.Key
	Item string
}

// Is reports whether text is meant as a reference, be it well formed or not.
func Is(text string) bool { return strings.HasPrefix(text, structs.ReferenceScheme) }

// Parse reads a reference.
func Parse(text string) (Ref, error) {
	rest, ok := strings.CutPrefix(text, structs.ReferenceScheme)
	if !ok {
		return Ref{}, errors.New("it does not start with " + structs.ReferenceScheme)
	}
	variable, escaped, _ := strings.Cut(rest, "#")
	if escaped == "" {
		return Ref{}, errors.New("it names no item: write coffer://PATH#ITEM")
	}
	item, err := url.PathUnescape(escaped)
	if err != nil {
		return Ref{}, errors.New("a % in the item's name must be written %25")
	}
	key, err := ParseVariable(variable)
	if err != nil {
		return Ref{}, err
	}
	return Ref{Key: key, Item: item}, nil
}

// ParseVariable reads PATH[?namespace=NAME].
func ParseVariable(text string) (structs.Key, error) {
	key, err := ParsePrefix(text)
	if err != nil {
		return structs.Key{}, err
	}
	return key, structs.ValidatePath(key.Path)
}

// ParsePrefix reads PREFIX[?namespace=NAME], where PREFIX need not be a path.
func ParsePrefix(text string) (structs.Key, error) {
	path, query, hasQuery := strings.Cut(text, "?")
	if !hasQuery {
		return structs.Key{Path: path}, nil
	}
	namespace, ok := strings.CutPrefix(query, "namespace=")
	if !ok {
		return structs.Key{}, errors.New(`only "?namespace=NAME" may follow a path`)
	}
	return structs.Key{Namespace: namespace, Path: path}, structs.ValidateName("namespace", namespace)
}
