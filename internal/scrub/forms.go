package scrub

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Forms returns the ways of printing value that a [Scrubber] hides, for callers
// that must find them in a stream.
func Forms(value string) []string { return appendForms(nil, value) }

// appendForms appends the distinct ways in which value is commonly printed.
func appendForms(all []string, value string) []string {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" {
		return all
	}
	forms := append(escapes(value), encodings(value)...)
	if trimmed != value {
		forms = append(forms, escapes(trimmed)...)
	}
	if strings.ContainsAny(trimmed, "\r\n") {
		for line := range strings.FieldsFuncSeq(trimmed, func(r rune) bool { return r == '\r' || r == '\n' }) {
			if line = strings.TrimSpace(line); line != "" {
				forms = append(forms, line, goQuoted(line))
			}
		}
	}
	slices.Sort(forms)
	return append(all, slices.Compact(forms)...)
}

func escapes(value string) []string {
	return []string{
		value,
		goQuoted(value),
		goQuoted(goQuoted(value)), // a message with %q, in a structured log
		unwrap(strconv.QuoteToASCII(value)),
		jsonQuoted(value, true),
		jsonQuoted(value, false),
		url.QueryEscape(value),
		url.PathEscape(value),
		url.User(value).String(),
		strings.ReplaceAll(value, `'`, `''`), // SQL
		strings.ReplaceAll(value, `"`, `""`), // SQL and CSV
	}
}

func encodings(value string) []string {
	raw := []byte(value)
	return []string{
		base64.RawStdEncoding.EncodeToString(raw),
		base64.RawURLEncoding.EncodeToString(raw),
		hex.EncodeToString(raw),
	}
}

func goQuoted(value string) string { return unwrap(strconv.Quote(value)) }

func jsonQuoted(value string, escapeHTML bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(value) // a string always encodes
	return unwrap(strings.TrimSuffix(quoted.String(), "\n"))
}

// unwrap drops the quotation marks around a quoted string.
func unwrap(quoted string) string { return quoted[1 : len(quoted)-1] }
