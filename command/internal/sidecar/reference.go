package sidecar

import (
	"errors"
	"net/url"
	"strings"

	"github.com/coffer/coffer/structs"
)

// A reference names one item, as coffer://PATH[?namespace=NAME]#ITEM.
type reference struct {
	variable sourceKey
	item     string
	text     string
}

func parseReference(text string) (reference, error) {
	location, escaped, _ := strings.Cut(strings.TrimPrefix(text, structs.ReferenceScheme), "#")
	if escaped == "" {
		return reference{}, errors.New("it names no item: write coffer://PATH#ITEM")
	}
	item, err := url.PathUnescape(escaped)
	if err != nil {
		return reference{}, errors.New("a % in the item's name must be written %25")
	}
	variable, err := parseVariable(location)
	return reference{variable: variable, item: item, text: text}, err
}

func (ref reference) resolve(r *reader) (string, error) {
	s, err := r.read(ref.variable)
	if err != nil {
		return "", err
	}
	return s.item(ref.item)
}

// parseVariable reads PATH[?namespace=NAME].
func parseVariable(text string) (sourceKey, error) {
	key, err := parseLocation(text)
	if err == nil {
		err = structs.ValidatePath(key.Path)
	}
	return sourceKey{Kind: kindVariable, Key: key}, err
}

// parseListing reads PREFIX[?namespace=NAME].
func parseListing(text string) (sourceKey, error) {
	key, err := parseLocation(text)
	return sourceKey{Kind: kindListing, Key: key}, err
}

func parseLocation(text string) (structs.Key, error) {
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
