package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/coffer/coffer/structs"
)

const maxJSONDepth = 16

// decodeStrictJSON decodes a file that a person may have written. It refuses
// all that encoding/json would silently drop or change, and its errors never
// show a value.
func decodeStrictJSON(text string, into any) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty")
	}
	if err := checkJSON(text); err != nil {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(mismatch.Value, " ")
		if mismatch.Field == "" {
			return fmt.Errorf("it must hold one JSON object, but holds a JSON %s", found)
		}
		return fmt.Errorf("line %d: %s cannot be this JSON %s", lineAt(text, mismatch.Offset), mismatch.Field, found)
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func lineAt(text string, offset int64) int {
	return 1 + strings.Count(text[:min(int(offset), len(text))], "\n")
}

// jsonChecker walks the tokens of a JSON text.
type jsonChecker struct {
	text    string
	decoder *json.Decoder
}

func checkJSON(text string) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		at := max(syntax.Offset-1, 0)
		return fmt.Errorf("line %d: this is not valid JSON%s", lineAt(text, at), usualMistake(text[:at], text[at]))
	}
	checker := jsonChecker{text, json.NewDecoder(strings.NewReader(text))}
	checker.decoder.UseNumber()
	if err := checker.value("", 0); err != nil {
		return fmt.Errorf("line %d: %w", lineAt(text, checker.decoder.InputOffset()), err)
	}
	return nil
}

// usualMistake names the likely reason why JSON breaks off at a character.
func usualMistake(before string, at byte) string {
	switch {
	case at == '/' || at == '#':
		return ", which has no comments"
	case (at == '}' || at == ']') && strings.HasSuffix(strings.TrimSpace(before), ","):
		return ", which has no comma after the last entry"
	case !strings.ContainsAny(before+string(at), "{["):
		return `, which starts with "{"`
	}
	return ""
}

// value checks the next value, which is that of the named field.
func (c jsonChecker) value(field string, depth int) error {
	token, err := c.token()
	if err != nil || token != json.Delim('{') && token != json.Delim('[') {
		return err
	}
	if depth == maxJSONDepth {
		return fmt.Errorf("it is nested more than %d deep", maxJSONDepth)
	}
	seen := map[string]bool{}
	for c.decoder.More() {
		var name string
		if token == json.Delim('{') {
			key, err := c.token()
			if err != nil {
				return err
			}
			name = fmt.Sprint(key)
			// Users' names are case-sensitive, and those of fields are not.
			if !strings.EqualFold(field, "Items") && !strings.EqualFold(field, "Meta") {
				key = strings.ToLower(name)
			}
			if seen[fmt.Sprint(key)] {
				return fmt.Errorf("%.128q is given twice", name)
			}
			seen[fmt.Sprint(key)] = true
		}
		if err := c.value(name, depth+1); err != nil {
			return err
		}
	}
	_, err = c.token()
	return err
}

// token returns the next token, unless decoding it put U+FFFD in place of half
// a surrogate pair.
func (c jsonChecker) token() (json.Token, error) {
	start := c.decoder.InputOffset()
	token, err := c.decoder.Token()
	if decoded, ok := token.(string); ok && strings.Contains(decoded, "\ufffd") {
		raw := strings.ToLower(strings.ReplaceAll(c.text[start:c.decoder.InputOffset()], `\\`, ""))
		if strings.Count(decoded, "\ufffd") > strings.Count(raw, "\ufffd")+strings.Count(raw, `\ufffd`) {
			return nil, errors.New(`a \u escape is half of a surrogate pair, which is not UTF-8 text`)
		}
	}
	return token, err
}

// typedItems are items in a JSON file. A number or boolean stays the text that
// was typed.
type typedItems structs.Items

func (items *typedItems) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	if json.Unmarshal(data, &values) != nil {
		return errors.New(`"Items" must be an object`)
	}
	*items = make(typedItems, len(values))
	for name, raw := range values {
		value := string(raw)
		switch raw[0] {
		case '{', '[', 'n':
			return fmt.Errorf("item %.128q must be text, not an object, a list or null", name)
		case '"':
			if err := json.Unmarshal(raw, &value); err != nil {
				return err
			}
		}
		(*items)[name] = value
	}
	return nil
}
