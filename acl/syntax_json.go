package acl

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// jsonReader builds nodes from JSON, and counts lines on the way.
type jsonReader struct {
	decoder *json.Decoder
	source  string
	offset  int64
	line    int
}

func readJSON(source string) (node, error) {
	r := jsonReader{decoder: json.NewDecoder(strings.NewReader(source)), source: source, line: 1}
	root, err := r.value(1)
	if errors.Is(err, io.EOF) {
		err = errors.New("the JSON ends too soon")
	} else if err == nil {
		if _, after := r.token(); !errors.Is(after, io.EOF) {
			err = errors.New("text follows the JSON object")
		}
	}
	if err != nil {
		return node{}, fmt.Errorf("line %d: %w", r.line, err)
	}
	return root, nil
}

func (r *jsonReader) token() (json.Token, error) {
	next, err := r.decoder.Token()
	offset := r.decoder.InputOffset()
	r.line += strings.Count(r.source[r.offset:offset], "\n")
	r.offset = offset
	return next, err
}

func (r *jsonReader) value(depth int) (node, error) {
	first, err := r.token()
	if err != nil {
		return node{}, err
	}
	value := node{line: r.line}
	switch first {
	case json.Delim('{'):
		value.kind = objectNode
	case json.Delim('['):
		value.kind = listNode
	default:
		if text, ok := first.(string); ok {
			value.kind, value.text = textNode, text
		}
		return value, nil
	}
	if depth > maxDepth {
		return node{}, errTooDeep
	}
	for r.decoder.More() {
		var key json.Token
		if value.kind == objectNode {
			if key, err = r.token(); err != nil {
				return node{}, err
			}
		}
		child, err := r.value(depth + 1)
		if err != nil {
			return node{}, err
		}
		child.key, _ = key.(string)
		value.children = append(value.children, child)
	}
	_, err = r.token() // the closing bracket
	return value, err
}
