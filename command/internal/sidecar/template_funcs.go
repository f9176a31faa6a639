package sidecar

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/template"

	"github.com/coffer/coffer/internal/scrub"
	"github.com/coffer/coffer/structs"
)

const maxIndent = 256

// funcError is the failure of one of our template functions. It quotes no value.
type funcError struct{ error }

func funcErrorf(format string, args ...any) error { return funcError{fmt.Errorf(format, args...)} }

// lookups are the functions by which one rendering reads the sources.
type lookups struct {
	reader *reader
	text   string // of the template
}

func (l *lookups) funcs() template.FuncMap {
	return template.FuncMap{
		"var":          l.variable,
		"item":         l.item,
		"exists":       l.exists,
		"list":         l.list,
		"index":        l.index,
		"has":          has,
		"toJSON":       toJSON,
		"fromJSON":     fromJSON,
		"base64Encode": func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
		"base64Decode": base64Decode,
		"trim":         strings.TrimSpace,
		"indent":       indent,
	}
}

func (l *lookups) variable(path string) (map[string]string, error) {
	s, err := l.read(parseVariable, path)
	if err != nil {
		return nil, err
	}
	if !s.answer.Found {
		return nil, funcError{s.notFound()}
	}
	return decoded(s.answer.Content)
}

func (l *lookups) item(path, name string) (string, error) {
	s, err := l.read(parseVariable, path)
	if err != nil {
		return "", err
	}
	if _, ok := s.answer.Content.Items[name]; s.answer.Found && !ok {
		return "", funcError{s.discreet(fmt.Errorf("%s has no item %s", s.key, l.quote(name)))}
	}
	value, err := s.item(name)
	if err != nil {
		return "", funcError{err}
	}
	return value, nil
}

func (l *lookups) exists(path string) (bool, error) {
	s, err := l.read(parseVariable, path)
	return err == nil && s.answer.Found, err
}

func (l *lookups) list(prefix string) ([]structs.VariableMetadata, error) {
	s, err := l.read(parseListing, prefix)
	if err != nil {
		return nil, err
	}
	return s.answer.Listing, nil
}

func (l *lookups) read(parse func(string) (sourceKey, error), location string) (*source, error) {
	isSecret := func() bool { return l.isSecret(location) }
	key, err := parse(location)
	if err != nil && isSecret() {
		return nil, funcErrorf("%s is not a path", scrub.Mask)
	}
	var s *source
	if err == nil {
		s, err = l.reader.readSecretly(key, isSecret)
	}
	if err != nil {
		return nil, funcError{err}
	}
	return s, nil
}

// isSecret reports whether a name was computed from an item's value, as when
// arguments are given in the wrong order.
func (l *lookups) isSecret(name string) bool {
	if strings.Contains(l.text, name) {
		return false
	}
	for value := range l.reader.sources.values() {
		if strings.Contains(value, name) || len(value) >= minMasked && strings.Contains(name, value) {
			return true
		}
	}
	return false
}

func (l *lookups) quote(name string) string {
	if l.isSecret(name) {
		return scrub.Mask
	}
	return fmt.Sprintf("%.128q", name)
}

// index replaces the built-in one, which yields a blank for a missing key.
func (l *lookups) index(collection any, keys ...any) (any, error) {
	for _, key := range keys {
		name, isName := key.(string)
		position, isPosition := key.(int)
		switch from := reflect.ValueOf(collection); {
		case from.Kind() == reflect.Map && isName:
			if !has(collection, name) {
				return nil, funcErrorf("there is no item or key %s", l.quote(name))
			}
			collection = from.MapIndex(reflect.ValueOf(name)).Interface()
		case from.Kind() == reflect.Slice && isPosition:
			if position < 0 || position >= from.Len() {
				return nil, funcErrorf("there is no element %d", position)
			}
			collection = from.Index(position).Interface()
		default:
			return nil, funcErrorf("index takes a map and a name, or a list and a number")
		}
	}
	return collection, nil
}

func has(collection any, name string) bool {
	from := reflect.ValueOf(collection)
	return from.Kind() == reflect.Map && from.MapIndex(reflect.ValueOf(name)).IsValid()
}

func toJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

func fromJSON(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // so that every digit survives
	var value any
	err := decoder.Decode(&value)
	if _, rest := decoder.Token(); err != nil || !errors.Is(rest, io.EOF) {
		return nil, funcErrorf("the value is not JSON")
	}
	return withNulls(value), nil
}

// null is JSON's null: false in a condition, and "null" in the output, where nil
// would be "<no value>".
type null []struct{}

func (null) String() string { return "null" }

func withNulls(value any) any {
	switch value := value.(type) {
	case nil:
		return null(nil)
	case map[string]any:
		for key, member := range value {
			value[key] = withNulls(member)
		}
	case []any:
		for i, element := range value {
			value[i] = withNulls(element)
		}
	}
	return value
}

func base64Decode(text string) (string, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "", funcErrorf("the value is not base64")
	}
	return string(data), nil
}

// indent puts spaces before each line of text.
func indent(spaces int, text string) (string, error) {
	if spaces < 0 || spaces > maxIndent {
		return "", funcErrorf("indent takes 0 to %d spaces", maxIndent)
	}
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString(strings.Repeat(" ", spaces) + line)
	}
	return indented.String(), nil
}
