package acl

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/coffer/coffer/structs"
)

func mustParse(t *testing.T, name, rules string) *Policy {
	t.Helper()
	policy, err := Parse(name, rules)
	if err != nil {
		t.Fatalf("Parse(%q): %v", rules, err)
	}
	return policy
}

var spellings = []string{
	`namespace "prod" {
	  variables {
	    path "a/*" { capabilities = ["read", "write",] } # comment
	    path "a/b" { capabilities = ["deny"] }           // comment
	  }
	}`,
	"\uFEFFnamespace prod {\r\n/* comment */ variables { path \"a/*\" { \"capabilities\" = [\"read\"] } }\r\n" +
		`variables = { path "a/*" { capabilities = ["write"] }, path "a/b" { capabilities = ["deny"] } } }`,
	`{"namespace": {"prod": {"variables": {"path": {"a/*": {"capabilities": ["read", "write"]}, "a/b": {"capabilities": ["deny"]}}}}}}`,
	` {"namespace": [{"prod": [{"variables": [{"path": [{"a/*": [{"capabilities": ["read", "write"]}]}]},
	  {"path": {"a\/b": {"capabilities": ["deny"]}}}]}]}]}`,
	`{"namespace": {"prod": {"variables": {"path": {"a/b": {"capabilities": ["deny"]}}}}},
	  "namespace": {"prod": {"variables": {"path": {"a/*": {"capabilities": ["write", "read"]}}}}}}`,
}

func TestEverySpellingGivesTheSameRules(t *testing.T) {
	want := map[pattern]rights{{"prod", ""}: 0, {"prod", "a/*"}: readRights | mayWrite, {"prod", "a/b"}: deny}
	for _, rules := range spellings {
		if got := mustParse(t, "p", rules).rules; !maps.Equal(got, want) {
			t.Errorf("%s\ngives %v, want %v", rules, got, want)
		}
	}
}

func TestGrantsAnything(t *testing.T) {
	for rules, want := range map[string]bool{
		"": false, "{}": false, "# nothing": false,
		grant("a", "x", "read deny"): false, grant("a", "x", ""): false, grant("a", "x", "list"): true,
		`namespace "a" { capabilities = ["submit-job", "read-logs"] }`: true,
		`operator { policy = "read" }`:                                 true,
		`node { policy = "read" } agent { policy = "write" } quota { policy = "read" } plugin { policy = "list" }
		 sentinel { policy = "read" } node_pool "*" { capabilities = ["delete"] } host_volume "a" { policy = "write" }`: false,
	} {
		if got := mustParse(t, "p", rules).GrantsAnything(); got != want {
			t.Errorf("GrantsAnything(%q) = %v", rules, got)
		}
	}
}

var mistakes = []struct{ rules, want string }{
	{`namespace "a" {`, "line 1: { is never closed"},
	{"\nunknown \"a\" {}", `line 2: unexpected "unknown"`},
	{`namespace "a" { policy = "admin" }`, `unknown namespace policy "admin"`},
	{`namespace "a" { policy = ["deny"] }`, "quoted word"},
	{`namespace "a" { capabilities = ["read"] }`, `unknown namespace capability "read"`},
	{`namespace "a" { policy = "deny" policy = "read" }`, "set twice"},
	{`namespace "a" { variables {} }`, "no path"},
	{`namespace "a" { variables "x" { path "a" {} } }`, "takes no label"},
	{`namespace "a" { variable { path "a" {} } }`, `unexpected "variable"`},
	{`namespace "a" { path "a" { capabilities = ["deny"] } }`, "belongs directly in a variables block"},
	{`variables { path "a" { capabilities = ["deny"] } }`, "belongs directly in a namespace block"},
	{`namespace "a" { variables { path "a" { policy = "deny" } } }`, `unexpected "policy" in path`},
	{`namespace "a" { variables { path "a" { capabilities = "deny" } } }`, "must be a list"},
	{`namespace "a" { variables { path { capabilities = ["deny"] } } }`, "needs one label"},
	{`namespace "a" { variables { path "a" "b" { capabilities = ["deny"] } } }`, "needs one label"},
	{`namespace { variables { path "a" { capabilities = ["deny"] } } }`, "needs one label"},
	{`namespace "a" { policy = } }`, "= has no value"},
	{`namespace "a" { capabilities = ["deny", } }`, "unexpected }"},
	{`operator = # nothing`, "= has no value"},
	{"node {}\x00 operator {}", "null character"},
	{`namespace "a\777" {}`, "malformed string"},
	{grant("a_b", "x", "read"), `namespace "a_b"`},
	{grant("", "x", "read"), `namespace ""`},
	{grant("a", "x", "update"), `unknown path capability "update"`},
	{grant("a", "/x", "deny"), "leading"},
	{grant("a", "x/", "deny"), "trailing"},
	{grant("a", "", "deny"), "empty"},
	{grant("a", "x/+/y", "deny"), "can never match"},
	{grant("a", "x/../y", "deny"), "can never match"},
	{grant("a", "nomad/job/*", "deny"), "only nomad/jobs"},
	{grant("a", "nomad/job", "deny"), "only nomad/jobs"},
	{grant("a", strings.Repeat("x", 513), "deny"), "longer than 512"},
	{grant("a_b", "/x", "update"), "3 problems"},
	{`{"namespace": {"a": {"policy": "read"}}`, "ends too soon"},
	{`{"namespace": {"a": {"policy": "read"}}} {}`, "text follows"},
	{"{\n\"namespace\": {\"a\": {\n\"polcy\": \"deny\"}}}", `line 3: unexpected "polcy"`},
	{`{"namespace": {"a": {"policy": "deny", "policy": "read"}}}`, "set twice"},
	{`{"namespace": {"policy": "deny"}}`, "expected a block"},
	{`{"namespace": {"a": {"variables": {"path": {}}}}}`, "needs a label"},
	{`{"namespace": {"a": {"variables": null}}}`, "expected a block"},
	{strings.Repeat("a{", 100_000), "nested more than 16 deep"},
	{"a=" + strings.Repeat("[", 100_000), "nested more than 16 deep"},
	{`{"a":` + strings.Repeat("[", 100_000), "nested more than 16 deep"},
	{strings.Repeat(`{"a":`, 100_000), "the limit is 262144"},
}

func TestMistakesAreRefusedByName(t *testing.T) {
	for _, tt := range mistakes {
		_, err := Parse("p", tt.rules)
		if !errors.Is(err, structs.ErrInvalid) || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("Parse(%.80q) = %v, want an invalid request with %q", tt.rules, err, tt.want)
		}
	}
}

func TestPathsThatCanMatchAreAccepted(t *testing.T) {
	for _, path := range []string{"*", "**", "*/a", ".*", "a.b/~_-", "nomad/*", "nomad/j*/x", "nomad/jobs", "nomad/jobs/*", "nomad/job-templates/*"} {
		mustParse(t, "p", grant("a", path, "read"))
	}
}

func FuzzParse(f *testing.F) {
	for _, rules := range spellings {
		f.Add(rules)
	}
	for _, tt := range mistakes {
		f.Add(tt.rules[:min(len(tt.rules), 200)])
	}
	f.Fuzz(func(t *testing.T, rules string) {
		policy, err := Parse("p", rules)
		if err != nil {
			if !errors.Is(err, structs.ErrInvalid) {
				t.Fatalf("error of the wrong kind: %v", err)
			}
			return
		}
		a := Compile(policy)
		for p := range policy.rules {
			key := structs.Key{Namespace: p.namespace, Path: p.path}
			if a.Explain(Read, key).Allowed && (!policy.GrantsAnything() || !a.SeesNamespace(key.Namespace)) {
				t.Fatalf("%v is readable by a policy that grants nothing there", key)
			}
		}
	})
}
