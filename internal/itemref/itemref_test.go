package itemref

import (
	"strings"
	"testing"

	"github.com/coffer/coffer/structs"
)

func TestParse(t *testing.T) {
	db := structs.Key{Path: "ops/db"}
	for text, want := range map[string]Ref{
		"coffer://ops/db#password":             {db, "password"},
		"coffer://ops/db#a%20b%25":             {db, "a b%"},
		"coffer://ops/db#a b+c#d":              {db, "a b+c#d"},
		"coffer://ops/db#a?namespace=prod":     {db, "a?namespace=prod"},
		"coffer://ops/db?namespace=prod#a.crt": {structs.Key{Namespace: "prod", Path: "ops/db"}, "a.crt"},
	} {
		if got, err := Parse(text); got != want || err != nil || !Is(text) {
			t.Errorf("%s gave %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestParseNamesTheMistake(t *testing.T) {
	for text, want := range map[string]string{
		"db#a":                          "does not start with",
		"see coffer://db#a":             "does not start with",
		"coffer://db":                   "names no item",
		"coffer://db#":                  "names no item",
		"coffer://db#100%":              "%25",
		"coffer://#a":                   "path is empty",
		"coffer:///db#a":                "empty segment",
		"coffer://a/../db#a":            `".."`,
		"coffer://db?ns=prod#a":         "only",
		"coffer://db?namespace=#a":      "name is empty",
		"coffer://db?namespace=*#a":     "letters",
		"coffer://db?namespace=a&b=c#a": "letters",
	} {
		if got, err := Parse(text); got != (Ref{}) || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %+v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestAPrefixNeedNotBeAPath(t *testing.T) {
	for text, want := range map[string]structs.Key{
		"":                    {},
		"app/":                {Path: "app/"},
		"app/?namespace=prod": {Namespace: "prod", Path: "app/"},
	} {
		if got, err := ParsePrefix(text); got != want || err != nil {
			t.Errorf("ParsePrefix(%q) = %+v, %v; want %+v", text, got, err, want)
		}
		if _, err := ParseVariable(text); err == nil {
			t.Errorf("ParseVariable(%q) succeeded", text)
		}
	}
}
