package structs

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestIssuerValidation(t *testing.T) {
	const base = `{"Name":"x","Type":"nomad","Audience":"coffer","Namespaces":["default"],"JWKSURL":"https://nomad.example/keys"}`
	// Each change to the base, and part of its refusal or "".
	for change, want := range map[string]string{
		`{}`:                               "",
		`{"Name":"coffer"}`:                "reserved",
		`{"Type":"aws"}`:                   "Type must be",
		`{"Audience":null}`:                "Audience",
		`{"Audience":""}`:                  "Audience is empty",
		`{"Namespaces":[]}`:                "Namespaces",
		`{"Namespaces":["a/b"]}`:           "a/b",
		`{"JWKSURL":""}`:                   "no keys",
		`{"JWKSURL":"http://[::1]:4646"}`:  "",
		`{"JWKSURL":"http://a.example"}`:   "https",
		`{"JWKSURL":"file:///etc/keys"}`:   "https",
		`{"JWKSURL":"https://u:p@a.test"}`: "password",
		`{"JWKS":{"keys":[]}}`:             "nothing is fetched",
		`{"CACert":"text"}`:                "PEM",
		`{"Mapping":{"Root":"a"}}`:         "takes no Mapping",
		`{"BoundClaims":{"a":[]}}`:         `"a"`,
		`{"Type":"kubernetes"}`:            "needs Issuer",
		`{"Type":"spiffe"}`:                "TrustDomain",
		`{"Type":"custom","Issuer":"i"}`:   "needs a Mapping",

		`{"JWKSURL":"","Issuer":"http://a.example"}`:                                         "https",
		`{"Type":"spiffe","TrustDomain":"a/b"}`:                                              "TrustDomain",
		`{"Type":"spiffe","TrustDomain":"a.example","Namespaces":["*"]}`:                     "exactly one",
		`{"Type":"custom","Issuer":"i","Mapping":{"Root":"a/","Segments":["s"]}}`:            "Mapping.Root",
		`{"Type":"github","AnyRef":true,"BoundClaims":{"repository":"acme/shop"}}`:           "repository_id",
		`{"Type":"github","AnyRef":true,"BoundClaims":{"repository_id":["42","4*"]}}`:        "repository_id",
		`{"Type":"github","AnyRef":true,"BoundClaims":{"repository_owner_id":7}}`:            "",
		`{"Type":"github","BoundClaims":{"repository_id":"42"}}`:                             "AnyRef",
		`{"Type":"github","BoundClaims":{"repository_id":"42","ref":"*"}}`:                   "AnyRef",
		`{"Type":"github","BoundClaims":{"repository_id":"42","environment":"prod"}}`:        "",
		`{"Type":"gitlab","BoundClaims":{"project_path":"a/b","ref_path":"refs/heads/one"}}`: "project_id",
		`{"Type":"gitlab","BoundClaims":{"namespace_id":"7"}}`:                               "AnyRef",
		`{"Type":"gitlab","BoundClaims":{"project_id":"42","ref":"main"}}`:                   "",
	} {
		var issuer Issuer
		if err := errors.Join(json.Unmarshal([]byte(base), &issuer), json.Unmarshal([]byte(change), &issuer)); err != nil {
			t.Fatal(err)
		}
		err := issuer.Validate()
		if (err == nil) != (want == "") || err != nil && (!errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", change, err, want)
		}
	}
}

func TestOneOfKeepsTheTextOfScalars(t *testing.T) {
	var got OneOf
	if err := json.Unmarshal([]byte(`["a\n", 1234567890123456789, true]`), &got); err != nil || !slices.Equal(got, OneOf{"a\n", "1234567890123456789", "true"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{`{}`, `[[]]`, `[null]`} {
		if err := json.Unmarshal([]byte(bad), &got); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
