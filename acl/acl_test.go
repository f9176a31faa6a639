package acl

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/coffer/coffer/structs"
)

var capabilities = []Capability{List, Read, Write, Destroy}

// grant returns a policy of one rule, with space-separated capabilities.
func grant(namespace, path, capabilities string) string {
	list, _ := json.Marshal(strings.Fields(capabilities))
	return fmt.Sprintf("namespace %q { variables { path %q { capabilities = %s } } }\n", namespace, path, list)
}

func denyAll(namespace string) string {
	return fmt.Sprintf(`namespace %q { policy = "deny" }`, namespace)
}

// compile names the policies p0, p1 and so on.
func compile(t *testing.T, scope *Scope, policies ...string) *ACL {
	t.Helper()
	var parsed []*Policy
	for i, rules := range policies {
		parsed = append(parsed, mustParse(t, fmt.Sprint("p", i), rules))
	}
	if scope != nil {
		return Compile(parsed...).For(*scope)
	}
	return Compile(parsed...)
}

func webScope(confine ...string) *Scope {
	return &Scope{Namespace: "prod", Chain: []string{"nomad/jobs", "nomad/jobs/web", "nomad/jobs/web/api"}, Confine: confine}
}

func parseKey(text string) structs.Key {
	namespace, path, _ := strings.Cut(text, ":")
	return structs.Key{Namespace: namespace, Path: path}
}

func TestAccessToVariables(t *testing.T) {
	type access map[string]string
	tests := []struct {
		name     string
		scope    *Scope
		policies []string
		want     access
	}{
		{"no policy grants nothing", nil, nil, access{"prod:a": "", ":": ""}},
		{"only read implies another capability", nil,
			[]string{grant("n", "l", "list"), grant("n", "r", "read"), grant("n", "w", "write"), grant("n", "d", "destroy")},
			access{"n:l": "list", "n:r": "list read", "n:w": "write", "n:d": "destroy", "m:r": ""}},
		{"the closest rule alone decides", nil,
			[]string{grant("n", "*", "read write"), grant("n", "a/*", "destroy"), grant("n", "a/b*", "write"), grant("n", "a/b", "list"), grant("n", "e", "")},
			access{"n:a": "list read write", "n:a/z": "destroy", "n:a/bc": "write", "n:a/b": "list", "n:e": ""}},
		{"namespace and path count together", nil,
			[]string{grant("prod", "*", "read"), grant("*", "apps/*", "write"), grant("*", "b/*", "write")},
			access{"prod:apps/x": "write", "prod:b/x": "list read"}},
		{"a tie goes to the last pattern", nil, []string{grant("n", "a*", "read"), grant("n", "*a", "write")}, access{"n:aa": "list read"}},
		{"the same pattern adds up", nil, []string{grant("n", "a", "read"), grant("n", "a", "write")}, access{"n:a": "list read write"}},
		{"deny wins on the same pattern", nil,
			[]string{grant("n", "a", "read"), grant("n", "a", "deny"), grant("n", "b*", "deny") + grant("n", "b*", "read"), grant("n", "bb", "read")},
			access{"n:a": "", "n:b": "", "n:bb": "list read"}},
		{"shorthands grant nothing", nil, []string{`namespace "n" { policy = "write" }`}, access{"n:a": ""}},
		{"a denied namespace cancels its rules and wider ones", nil,
			[]string{denyAll("prod"), grant("prod", "a", "read"), grant("*", "a/very/long/*", "read")},
			access{"prod:a": "", "prod:a/very/long/x": "", "dev:a/very/long/x": "list read"}},
		{"a closer namespace is an exception to a denied one", nil,
			[]string{denyAll("*"), grant("dev", "a", "read"), grant("*", "*", "read")}, access{"dev:a": "list read", "dev:b": "", "prod:a": ""}},
		{"a workload reads exactly its chain", webScope(), nil, access{
			"prod:nomad/jobs": "list read", "prod:nomad/jobs/web/api": "list read", "prod:nomad/jobs/web/api/x": "",
			"prod:nomad/jobs/web-admin": "", "prod:nomad/jobs/we": "", "dev:nomad/jobs/web": ""}},
		{"implicit access adds to the closest rule", webScope(),
			[]string{grant("prod", "nomad/jobs/web", "write"), grant("prod", "nomad/jobs", "")},
			access{"prod:nomad/jobs/web": "list read write", "prod:nomad/jobs": "list read"}},
		{"exact and glob denies beat implicit access", webScope(),
			[]string{grant("prod", "nomad/jobs", "deny"), grant("*", "nomad/jobs/web/*", "deny")},
			access{"prod:nomad/jobs": "", "prod:nomad/jobs/web": "list read", "prod:nomad/jobs/web/api": ""}},
		{"a denied namespace beats implicit access", webScope(), []string{denyAll("pr*")}, access{"prod:nomad/jobs": ""}},
		{"confinement bounds policies and the chain", webScope("dev-*"), []string{grant("*", "*", "read")},
			access{"dev-a:x": "list read", "prod:x": "", "prod:nomad/jobs": ""}},
		{"an empty confinement allows nothing", webScope([]string{}...), []string{grant("*", "*", "read")}, access{"prod:nomad/jobs": ""}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			a := compile(t, tt.scope, tt.policies...)
			for key, want := range tt.want {
				var got []string
				for _, c := range append(capabilities, "deny", "") {
					if a.Allows(c, parseKey(key)) {
						got = append(got, string(c))
					}
				}
				if strings.Join(got, " ") != want {
					t.Errorf("%s allows %q, want %q", key, got, want)
				}
			}
		})
	}
}

func TestNamespaceRights(t *testing.T) {
	const register = `namespace "p*" { capabilities = ["register-workload"] }`
	tests := []struct {
		rules           string
		scope           *Scope
		sees, registers bool
	}{
		{"", nil, false, false},
		{"", webScope(), true, false},
		{denyAll("prod"), webScope(), false, false},
		{grant("prod", "a", "write"), nil, true, false},
		{grant("prod", "a", "deny"), nil, false, false},
		{grant("dev", "a", "read"), nil, false, false},
		{`namespace "*" { policy = "write" }`, nil, true, false},
		{register, nil, true, true},
		{register + `namespace "prod" { policy = "read" }`, nil, true, false},
		{register + denyAll("*d"), nil, false, false},
		{register + denyAll("*"), nil, true, true},
		{register, webScope("dev"), false, false},
	}
	for _, tt := range tests {
		a := compile(t, tt.scope, tt.rules)
		if sees, registers := a.SeesNamespace("prod"), a.MayRegisterWorkloads("prod"); sees != tt.sees || registers != tt.registers {
			t.Errorf("%q with scope %v: sees %v, registers %v", tt.rules, tt.scope, sees, registers)
		}
	}
}

func TestOperatorRights(t *testing.T) {
	const write, all = `operator { policy = "write" }`, "read write keyring-read keyring-rotate keyring-delete"
	for i, tt := range []struct {
		acl  *ACL
		want string
	}{
		{Management(), all},
		{compile(t, nil, write), all},
		{compile(t, webScope(), write), all},
		{compile(t, webScope()), ""},
		{compile(t, webScope("*"), write), ""},
		{compile(t, nil, write, `operator { policy = "deny" }`), ""},
		{compile(t, nil, `operator { policy = "read" }`), "read keyring-read"},
		{compile(t, nil, `operator { capabilities = ["keyring-rotate", "snapshot-save"] }`), "keyring-rotate"},
	} {
		var got []string
		for c := range strings.FieldsSeq(all) {
			if tt.acl.AllowsOperator(OperatorCapability(c)) {
				got = append(got, c)
			}
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("case %d allows %q, want %q", i, got, tt.want)
		}
	}
}

func TestExplainNamesWhatDecided(t *testing.T) {
	a := compile(t, webScope("prod", "dev"), grant("prod", "a/*", "read"), grant("prod", "a/*", "write"), denyAll("dev"))
	sum := &structs.DecidingRule{Policies: []string{"p0", "p1"}, Namespace: "prod", Path: "a/*", Capabilities: []string{"list", "read", "write"}}
	for _, tt := range []struct {
		capability Capability
		key        string
		want       structs.Decision
	}{
		{Read, "prod:a/b", structs.Decision{Allowed: true, Reason: "(policies p0, p1), grants read", Rule: sum}},
		{Destroy, "prod:a/b", structs.Decision{Reason: "does not grant destroy", Rule: sum}},
		{Read, "prod:nomad/jobs", structs.Decision{Allowed: true, Reason: "own path", ImplicitPath: "nomad/jobs"}},
		{Write, "prod:nomad/jobs", structs.Decision{Reason: "only read and list"}},
		{Read, "prod:b", structs.Decision{Reason: "no policy rule matches"}},
		{Read, "test:a/b", structs.Decision{Reason: "confines"}},
		{Read, "dev:a", structs.Decision{Reason: "denied as a whole (policy p2)",
			Rule: &structs.DecidingRule{Policies: []string{"p2"}, Namespace: "dev", Capabilities: []string{"deny"}}}},
	} {
		got := a.Explain(tt.capability, parseKey(tt.key))
		if strings.Contains(got.Reason, tt.want.Reason) {
			got.Reason = tt.want.Reason
		}
		if !reflect.DeepEqual(got, tt.want) {
			t.Errorf("Explain(%s, %s) = %+v, want %+v", tt.capability, tt.key, got, tt.want)
		}
	}
}

func TestAllowsDoesNotAllocate(t *testing.T) {
	a := compile(t, webScope("prod"), grant("p*", "a/*/b", "read"), grant("prod", "x", "read"), denyAll("dev"))
	key := parseKey("prod:nomad/jobs/web")
	if n := testing.AllocsPerRun(100, func() { a.Allows(Read, key) }); n != 0 {
		t.Errorf("Allows allocates %v times", n)
	}
}

// A matcher that backtracks would not finish this.
func TestMatchSurvivesManyStars(t *testing.T) {
	if Match(strings.Repeat("*a", 250)+"*b", strings.Repeat("a", 512)) {
		t.Error("matched a text without its last letter")
	}
}

func TestListItemsLiesBetweenListAndRead(t *testing.T) {
	for granted, want := range map[string][]bool{
		"list": {true, false, false}, "list-items": {true, true, false}, "read": {true, true, true}, "write": {false, false, false},
	} {
		policy, err := Parse("p", grant("n", "a", granted))
		if err != nil {
			t.Fatal(err)
		}
		rights := Compile(policy)
		for i, c := range []Capability{List, ListItems, Read} {
			if got := rights.Allows(c, structs.Key{Namespace: "n", Path: "a"}); got != want[i] {
				t.Errorf("%s allows %s = %v", granted, c, got)
			}
		}
		if isNew := policy.Format() == 2; isNew != (granted == "list-items") {
			t.Errorf("a policy with %s needs format %d", granted, policy.Format())
		}
	}
}

func TestWorkloadsThatShareRulesKeepTheirOwnScopes(t *testing.T) {
	shared := compile(t, nil, grant("*", "common", "read"))
	web, confined := shared.For(*webScope()), shared.For(Scope{Namespace: "dev", Confine: []string{"dev"}})
	for _, c := range []struct {
		name        string
		rights      *ACL
		common, own bool
	}{{"the rules", shared, true, false}, {"web", web, true, true}, {"the confined one", confined, false, false}} {
		common := c.rights.Allows(Read, structs.Key{Namespace: "prod", Path: "common"})
		own := c.rights.Allows(Read, structs.Key{Namespace: "prod", Path: "nomad/jobs/web"})
		if common != c.common || own != c.own {
			t.Errorf("%s reads the common variable: %t, and web's: %t", c.name, common, own)
		}
	}
}
