package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// configure returns defaults with the fields of the JSON object overrides, and
// sharing no memory with defaults.
func configure[C any](defaults C, overrides []byte) (C, error) {
	var config C
	merged, err := overlay(defaults, overrides)
	if err != nil {
		return config, err
	}
	decoder := json.NewDecoder(bytes.NewReader(merged))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&config); err != nil {
		return config, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	// The first finds a method of either receiver; the second, C being a pointer.
	for _, candidate := range []any{&config, config} {
		if validator, ok := candidate.(interface{ Validate() error }); ok {
			err := validator.Validate()
			return config, err
		}
	}
	return config, nil
}

// overlay replaces whole fields. Decoding over the defaults would instead merge
// maps and the elements of slices, so that no default could be taken out.
func overlay[C any](defaults C, overrides []byte) ([]byte, error) {
	fields := map[string]json.RawMessage{}
	encoded, err := json.Marshal(defaults)
	if err != nil {
		return nil, fmt.Errorf("the defaults do not convert to JSON: %w", err)
	}
	if string(encoded) == "null" || json.Unmarshal(encoded, &fields) != nil {
		return nil, errors.New("the defaults are not a struct")
	}
	var given map[string]json.RawMessage
	if len(overrides) > 0 && json.Unmarshal(overrides, &given) != nil {
		return nil, errors.New("it is not a JSON object")
	}
	for name := range given {
		maps.DeleteFunc(fields, func(field string, _ json.RawMessage) bool { return strings.EqualFold(field, name) })
	}
	maps.Copy(fields, given)
	return json.Marshal(fields)
}
