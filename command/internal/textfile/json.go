package textfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// jsonEscape matches an escape. Its group is half of a surrogate pair on its own.
var jsonEscape = regexp.MustCompile(`(?i)\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f])|.)`)

// CheckJSON reports why text is not one JSON value that decodes unchanged. The
// error names the line and the likely mistake. Unlike those of encoding/json,
// it quotes nothing.
func CheckJSON(text string) error {
	if err, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		at := max(int(err.Offset)-1, 0)
		hint := jsonHint(text[:at], text[at:])
		if strings.Contains(err.Error(), "max depth") {
			hint = "it is nested too deeply"
		}
		return fmt.Errorf("line %d: this is not valid JSON: %s", LineAt(text, at), hint)
	}
	// The decoder would replace half a pair without a word.
	if strings.Contains(text, `\ud`) || strings.Contains(text, `\uD`) {
		for _, at := range jsonEscape.FindAllStringSubmatchIndex(text, -1) {
			if at[2] >= 0 {
				return fmt.Errorf(`line %d: a \u escape is half of a surrogate pair, which is not UTF-8 text`, LineAt(text, at[0]))
			}
		}
	}
	return nil
}

// jsonHint guesses at the mistake between two halves of a file.
func jsonHint(before, after string) string {
	line, _, _ := strings.Cut(after, "\n")
	switch pasted := PasteHint(line); {
	case startsWithAny(line, "/#"):
		return "JSON has no comments"
	case startsWithAny(line, "}]") && strings.HasSuffix(strings.TrimSpace(before), ","):
		return "JSON has no comma after the last entry"
	case pasted != "":
		return pasted
	case !strings.ContainsAny(before, "{[") && !startsWithAny(line, "{["):
		return `a JSON object starts with "{"`
	}
	return "look for a missing or extra quote, comma or bracket"
}

func startsWithAny(text, chars string) bool { return strings.IndexAny(text, chars) == 0 }
