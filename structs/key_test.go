package structs_test

import (
	"errors"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/coffer/coffer/structs"
)

var pathCases = map[string]string{ // path → part of the refusal
	"a": "", "azAZ09-_~/x.y": "", "...": "", ".env/a": "", "nomads/a": "", strings.Repeat("x", 512): "",
	"nomad/jobs": "", "nomad/jobs/j/g/t": "", "nomad/sentinel/a": "", "nomad/job-templates/a": "",

	"": "empty", "/a": "empty segment", "a/": "empty segment", "a//b": "empty segment",
	"a/./b": `segment "."`, "../a": `segment ".."`,
	"a b": "' '", "a*": "'*'", "é": "'é'", "a\n": `'\n'`, "a\x00": `'\x00'`, "a\xff": "character",
	strings.Repeat("x", 513): "limit is 512",
	"nomad":                  "reserved", "nomad/other": "reserved", "nomad/jobsx": "reserved",
	"nomad/job-templates": "reserved", "nomad/job-templates/a/b": "reserved",
}

func TestValidatePath(t *testing.T) {
	for p, want := range pathCases {
		err := structs.ValidatePath(p)
		if want == "" && err != nil || want != "" && (!errors.Is(err, structs.ErrInvalid) || !strings.Contains(err.Error(), want)) {
			t.Errorf("ValidatePath(%.40q) = %v, want %q", p, err, want)
		}
	}
}

// FuzzValidatePath holds the validation against a second statement of the rules.
func FuzzValidatePath(f *testing.F) {
	for p := range pathCases {
		f.Add(p)
	}
	characters := regexp.MustCompile(`\A[A-Za-z0-9_~./-]{1,512}\z`)
	underNomad := regexp.MustCompile(`\Anomad(/|\z)`)
	openInNomad := regexp.MustCompile(`\Anomad/((jobs|sentinel)(/.*)?|job-templates/[^/]+)\z`)
	f.Fuzz(func(t *testing.T, p string) {
		want := characters.MatchString(p) && path.Clean("/"+p) == "/"+p && (!underNomad.MatchString(p) || openInNomad.MatchString(p))
		if err := structs.ValidatePath(p); (err == nil) != want {
			t.Fatalf("ValidatePath(%q) = %v, but valid is %v", p, err, want)
		}
	})
}
