package api

import (
	"encoding/json"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/coffer/coffer/structs"
)

// encodeBody returns body as JSON. It refuses text that is not UTF-8, whose
// bytes the encoder would replace without a word.
func encodeBody(body any) ([]byte, error) {
	if body == nil {
		return nil, nil
	}
	payload, err := json.Marshal(body) // first, as it refuses cycles
	if err != nil {
		return nil, err
	}
	return payload, checkText(reflect.ValueOf(body), "the request")
}

// checkText finds a string in v, the value of the named field, that is not UTF-8.
func checkText(v reflect.Value, field string) error {
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return structs.Errorf(structs.ErrInvalid, "%s is not UTF-8 text", field)
		}
	case reflect.Pointer, reflect.Interface:
		return checkText(v.Elem(), field)
	case reflect.Struct:
		for member, value := range v.Fields() {
			if !member.IsExported() {
				continue
			}
			if err := checkText(value, member.Name); err != nil {
				return err
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return nil // sent as base64
		}
		for i := range v.Len() {
			if err := checkText(v.Index(i), field); err != nil {
				return err
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			if checkText(key, field) != nil || checkText(value, field) != nil {
				return notTextError(field, fmt.Sprint(key))
			}
		}
	}
	return nil
}

func notTextError(field, key string) error {
	if field == "Items" {
		return structs.Errorf(structs.ErrInvalid, "item %.128q is not UTF-8 text: encode it in base64 and list it in Binary, as --base64 does", key)
	}
	return structs.Errorf(structs.ErrInvalid, "%.128q in %s is not UTF-8 text", key, field)
}
