package acl

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coffer/coffer/structs"
)

// modelRule is a rule as written. Without a path, it denies the namespace.
type modelRule struct{ namespace, path, capability string }

var modelGlobs = map[string]*regexp.Regexp{}

func modelMatch(glob, text string) bool {
	if modelGlobs[glob] == nil {
		modelGlobs[glob] = regexp.MustCompile("^" + strings.ReplaceAll(glob, "*", ".*") + "$")
	}
	return modelGlobs[glob].MatchString(text)
}

func modelRank(glob string) int {
	if !strings.Contains(glob, "*") {
		return 1000
	}
	return len(strings.ReplaceAll(glob, "*", ""))
}

// modelWords returns every capability written in the rule that decides.
func modelWords(rules []modelRule, key structs.Key) []string {
	var words []string
	denied := -1
	for _, r := range rules {
		if r.path == "" && modelMatch(r.namespace, key.Namespace) {
			denied, words = max(denied, modelRank(r.namespace)), []string{"deny"}
		}
	}
	bestRank, bestText := -1, ""
	for _, r := range rules {
		if r.path == "" || modelRank(r.namespace) <= denied || !modelMatch(r.namespace, key.Namespace) || !modelMatch(r.path, key.Path) {
			continue
		}
		rank, text := modelRank(r.namespace+r.path), r.namespace+" "+r.path
		if rank > bestRank || rank == bestRank && text > bestText {
			bestRank, bestText, words = rank, text, nil
		}
		if text == bestText {
			words = append(words, r.capability)
		}
	}
	return words
}

func TestDecisionsMatchANaiveModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string, longest int) string {
		letters := make([]byte, 1+random.IntN(longest))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 1000 {
		var rules []modelRule
		var policies []string
		for range random.IntN(12) {
			r := modelRule{word("ab*", 2), word("ab**", 4), []string{"list", "read", "write", "destroy", "deny", ""}[random.IntN(6)]}
			text := grant(r.namespace, r.path, r.capability)
			if random.IntN(12) == 0 {
				r.path, text = "", denyAll(r.namespace)
			}
			rules, policies = append(rules, r), append(policies, text)
		}
		scope := &Scope{Namespace: word("ab", 2), Chain: []string{word("ab", 2), word("ab", 4)}}
		if random.IntN(4) == 0 {
			scope.Confine = []string{word("ab*", 2)}
		}
		a := compile(t, scope, policies...)
		for range 20 {
			checkAgainstModel(t, a, rules, scope, structs.Key{Namespace: word("ab", 2), Path: word("ab", 4)})
		}
	}
}

func checkAgainstModel(t *testing.T, a *ACL, rules []modelRule, scope *Scope, key structs.Key) {
	t.Helper()
	words := modelWords(rules, key)
	open := !slices.Contains(words, "deny") && (scope.Confine == nil || modelMatch(scope.Confine[0], key.Namespace))
	own := key.Namespace == scope.Namespace && slices.Contains(scope.Chain, key.Path)
	for _, c := range capabilities {
		byPolicy := open && (slices.Contains(words, string(c)) || c == List && slices.Contains(words, "read"))
		want := byPolicy || open && own && (c == List || c == Read)
		if a.Allows(c, key) != want || a.AllowsByPolicy(c, key) != byPolicy || a.Explain(c, key).Allowed != want {
			t.Fatalf("rules %q, scope %q: %s on %s should be %v (by policy %v)", rules, *scope, c, key, want, byPolicy)
		}
		if want && !a.SeesNamespace(key.Namespace) {
			t.Fatalf("rules %q, scope %q: %s is usable, but its namespace is hidden", rules, *scope, key)
		}
	}
	prefixes := a.ListPrefixes(key.Namespace)
	for i := 1; i < len(prefixes); i++ {
		if prefixes[i] < prefixes[i-1] || strings.HasPrefix(prefixes[i], prefixes[i-1]) {
			t.Fatalf("prefixes %q are unsorted or overlap", prefixes)
		}
	}
	if a.Allows(List, key) && !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(key.Path, p) }) {
		t.Fatalf("rules %q, scope %q: prefixes %q miss %s", rules, *scope, prefixes, key)
	}
}

func TestListPrefixesAreNarrow(t *testing.T) {
	a := compile(t, webScope(), grant("prod", "a/*/x", "list"), grant("*", "a/b", "read"), grant("prod", "w/*", "write"), grant("dev", "*", "read"))
	for namespace, want := range map[string][]string{"prod": {"a/", "nomad/jobs"}, "dev": {""}, "test": {"a/b"}} {
		if got := a.ListPrefixes(namespace); !slices.Equal(got, want) {
			t.Errorf("ListPrefixes(%q) = %q, want %q", namespace, got, want)
		}
	}
}
