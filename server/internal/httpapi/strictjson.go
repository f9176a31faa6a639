package httpapi

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxJSONDepth = 32
	// maxJSONValues keeps a body of tiny values from decoding to many times its size.
	maxJSONValues = 200000
)

var errNotText = invalid("the body holds bytes that are not UTF-8 text: encode such a value in base64 and list its item in Binary, as --base64 does")

// checkJSON refuses what encoding/json would accept with a silent loss: bytes and
// escapes that are not text, which it replaces, and a name given twice in one
// object, of which it keeps the last. It also bounds depth and count. Syntax is
// left to the decoder.
func checkJSON(body []byte) error {
	if !utf8.Valid(body) {
		return errNotText
	}
	names := make([][]byte, 0, 16) // of every object that is still open
	open := make([]int, 0, 8)      // for each level, where its names begin
	var last []byte                // the latest string, with its quotes
	values := 0
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			end, err := endOfString(body, i)
			if err != nil {
				return err
			}
			last, i = body[i:end], end-1
		case ':':
			names, values = append(names, plainName(last)), values+1
			last = nil
		case ',':
			values++
		case '{', '[':
			if open = append(open, len(names)); len(open) > maxJSONDepth {
				return invalid("the body is nested more than %d deep", maxJSONDepth)
			}
		case '}', ']':
			if len(open) == 0 {
				return nil
			}
			start := open[len(open)-1]
			if name := repeated(names[start:]); name != nil {
				return invalid("the body gives the name %.128q twice in one object", name)
			}
			names, open = names[:start], open[:len(open)-1]
		}
		if values > 2*maxJSONValues {
			return invalid("the body holds more than %d values", maxJSONValues)
		}
	}
	return nil
}

// endOfString returns the position after the string that opens at start.
func endOfString(body []byte, start int) (int, error) {
	for i := start + 1; i < len(body); i++ {
		switch body[i] {
		case '"':
			return i + 1, nil
		case '\\':
			if first := escapedRune(body[i:]); utf16.IsSurrogate(first) {
				if i += len(`\u0000`); utf16.DecodeRune(first, escapedRune(body[i:])) == utf8.RuneError {
					return 0, errNotText
				}
			}
			i++
		}
	}
	return len(body), nil
}

// escapedRune reads the \uXXXX that text begins with, or returns 0.
func escapedRune(text []byte) rune {
	if len(text) < len(`\u0000`) || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	code, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(code)
}

func plainName(quoted []byte) []byte {
	var name string
	if bytes.IndexByte(quoted, '\\') >= 0 && json.Unmarshal(quoted, &name) == nil {
		return []byte(name)
	}
	return bytes.TrimSuffix(bytes.TrimPrefix(quoted, []byte{'"'}), []byte{'"'})
}

func repeated(names [][]byte) []byte {
	slices.SortFunc(names, bytes.Compare)
	for i := 1; i < len(names); i++ {
		if bytes.Equal(names[i-1], names[i]) {
			return names[i]
		}
	}
	return nil
}

// strict refuses unknown fields: a misspelt Variables or BoundClaims must not
// pass for a manifest that has none, or an issuer that binds none.
type strict[T any] struct{ value T }

func (s *strict[T]) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&s.value)
	if err == nil {
		return nil
	}
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return invalid("the request has no field %.128s", field)
	}
	return err
}
