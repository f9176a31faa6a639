package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/structs"
)

const (
	policiesRoute = "/v1/sys/policies/acl"
	// anyRest stands for a rule's star. A name that ends in it is matched by that rule
	// and the wider ones, and by no other.
	anyRest = "\x00"
)

// A translation is a Vault policy and its counterpart.
type translation struct {
	rules vaultRules
	// names are where the rights that it gives can change: exact, or ending in anyRest.
	names []string
	*policy
	// withheld tells of the rights that coffer cannot give without giving more.
	withheld []string
}

// readPolicies plans a policy for each of Vault's that is plain. secrets are the names that move.
func (r *vaultReader) readPolicies(ctx context.Context, secrets []string) error {
	listing, err := fetch[vaultReply[struct{ Keys []string }]](ctx, r.source, policiesRoute, url.Values{"list": {"true"}})
	names := slices.DeleteFunc(listing.Data.Keys, func(name string) bool { return name == "root" })
	var texts []string
	if err == nil {
		texts, err = inParallel(ctx, names, r.plan.progress("Reading policies", len(names)), func(ctx context.Context, name string) (string, error) {
			reply, err := fetch[vaultReply[struct{ Policy string }]](ctx, r.source, policiesRoute+"/"+name, nil)
			return reply.Data.Policy, err
		})
	}
	if hasStatus(err, http.StatusForbidden) || hasStatus(err, http.StatusNotFound) {
		r.plan.warn("no policy is translated: the source's token may not list and read all of sys/policies/acl")
		return nil
	} else if err != nil {
		return err
	}
	r.planPolicies(names, texts, secrets)
	return nil
}

// policyName spells a name with the characters that coffer allows.
var policyName = strings.NewReplacer("_", "-", ".", "-", "/", "-").Replace

func (r *vaultReader) planPolicies(names, texts, secrets []string) {
	uses := map[string]int{}
	for _, name := range names {
		uses[policyName(name)]++
	}
	var done []translation
	var unrelated []string
	for i, name := range names {
		t, err := r.translate(name, texts[i], secrets)
		switch {
		case err != nil && strings.Contains(texts[i], `"deny"`):
			r.plan.alarm("policy %q cannot be translated, and holds a deny, without which its holders' other policies may grant more: %v", name, err)
		case err != nil:
			r.plan.warn("policy %q cannot be translated: %v", name, err)
		case len(t.names) == 0:
			unrelated = append(unrelated, name)
		case t.Name != name && uses[t.Name] > 1:
			r.plan.warn("policy %q cannot be translated: its name in coffer would be %q, as would another's", name, t.Name)
		default:
			r.plan.add(Step{Kind: policyKind, Name: t.Name, Detail: "translated from " + name, object: t.policy}, nil)
			for _, right := range t.withheld {
				r.plan.warn("policy %q gets no %s", t.Name, right)
			}
			done = append(done, t)
		}
	}
	if len(unrelated) > 0 {
		r.plan.warn("policies %s are left out: they say nothing of %s/", some(unrelated), r.Mount)
	}
	if len(done) > 0 {
		r.plan.alarm("in coffer, read on a secret also shows its name in listings, and its metadata; and any grant shows the name, description and metadata of its namespace")
	}
	r.warnOfCombinations(done)
}

func (r *vaultReader) translate(name, text string, secrets []string) (t translation, err error) {
	if t.rules, err = parseVaultRules(text, r.engine); err != nil {
		return t, err
	}
	if t.names = r.boundaries(t.rules); len(t.names) == 0 {
		return t, nil
	}
	t.policy = &policy{Policy: structs.Policy{Name: policyName(name)}, rulesOnly: true}
	if t.Name == structs.AnonymousPolicy {
		return t, errors.New("in coffer, that name gives its rights to anyone without a token")
	}
	if t.Rules, err = r.writeRules(&t); err != nil {
		return t, err
	}
	if t.parsed, err = acl.Parse(t.Name, t.Rules); err != nil {
		return t, err
	}
	if secret, exceeds := r.findExcess(t.rules, secrets, t.parsed); exceeds {
		return t, fmt.Errorf("it would allow more on %q than it does in Vault", r.key(secret).Path)
	}
	return t, t.Validate()
}

// boundaries returns the names below the mount at which a rule, or a move, begins to apply.
func (r *vaultReader) boundaries(rules vaultRules) (names []string) {
	for path := range rules {
		literal, isGlob := strings.CutSuffix(path, "*")
		for _, area := range vaultAreas {
			root := r.path(area, "")
			if name, ok := strings.CutPrefix(path, root); ok {
				names = append(names, strings.Replace(name, "*", anyRest, 1))
			} else if isGlob && strings.HasPrefix(root, literal) {
				names = append(names, anyRest)
			}
		}
	}
	for _, move := range r.paths.moves {
		for _, name := range []string{move.from, move.from + "/" + anyRest} {
			if slices.ContainsFunc(vaultAreas, func(area string) bool { _, found := rules.at(r.path(area, name)); return found }) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// writeRules returns t's rules in coffer's language, and notes what they withhold.
func (r *vaultReader) writeRules(t *translation) (string, error) {
	rules := map[string][]acl.Capability{}
	for _, name := range t.names {
		pattern := strings.Replace(r.key(name).Path, anyRest, "*", 1)
		if _, err := acl.Parse(t.Name, r.formatRules(map[string][]acl.Capability{pattern: nil})); err != nil {
			continue // no variable can have such a path
		}
		granted := r.capabilitiesAt(t.rules, name)
		if other, taken := rules[pattern]; taken && !slices.Equal(other, granted) {
			return "", fmt.Errorf("--rename gives %q two different rules", pattern)
		}
		rules[pattern] = granted
		for _, c := range []acl.Capability{acl.Write, acl.Destroy} {
			missing := r.missing(t.rules, name, c)
			if len(missing) > 0 && missing[0] != equivalents[c][0] {
				t.withheld = append(t.withheld, fmt.Sprintf("%s on %q: in coffer that includes %s, which Vault did not allow", c, pattern, r.describe(missing)))
			}
		}
	}
	if len(rules) == 0 {
		return "", errors.New("none of its paths can name a variable in coffer")
	}
	return r.formatRules(rules), nil
}

func (r *vaultReader) capabilitiesAt(rules vaultRules, name string) []acl.Capability {
	if onData, _ := rules.at(r.path("data/", name)); slices.Contains(onData, "deny") {
		return []acl.Capability{"deny"}
	}
	granted := r.grants(rules, name)
	// A star covers the folders below it too, which Vault lists one by one.
	if strings.HasSuffix(name, anyRest) && !rules.allow(r.path("metadata/", name+"/"), "list") || slices.Contains(granted, acl.Read) {
		return slices.DeleteFunc(granted, func(c acl.Capability) bool { return c == acl.List })
	}
	return granted
}

func (r *vaultReader) describe(rights []vaultRight) string {
	var texts []string
	for _, right := range rights {
		texts = append(texts, right.capability+" on "+r.path(right.area, ""))
	}
	return strings.Join(texts, " and ")
}

func (r *vaultReader) formatRules(rules map[string][]acl.Capability) string {
	lines := []string{fmt.Sprintf("namespace %q {", r.Namespace), "  variables {"}
	for _, pattern := range slices.Sorted(maps.Keys(rules)) {
		list := strings.ReplaceAll(fmt.Sprintf("%q", rules[pattern]), " ", ", ")
		lines = append(lines, fmt.Sprintf("    path %q { capabilities = %s }", pattern, list))
	}
	return strings.Join(append(lines, "  }", "}", ""), "\n")
}

// findExcess returns a name on which the policies allow something that the rules do not.
func (r *vaultReader) findExcess(rules vaultRules, names []string, policies ...*acl.Policy) (name string, found bool) {
	rights := acl.Compile(policies...)
	for _, name := range names {
		key := r.key(name)
		for _, c := range []acl.Capability{acl.Read, acl.Write, acl.Destroy, acl.List} {
			if rights.Allows(c, key) && !slices.Contains(r.grants(rules, name), c) {
				return name, true
			}
		}
	}
	return "", false
}

// warnOfCombinations finds where one policy held another back in Vault, by a rule on one
// of a secret's several routes. If no two add up to more in coffer, no larger set does.
func (r *vaultReader) warnOfCombinations(all []translation) {
	for i, a := range all {
		var others []string
		for _, b := range all[i+1:] {
			if !overlap(a.names, b.names) {
				continue
			}
			if _, exceeds := r.findExcess(a.rules.plus(b.rules), slices.Concat(a.names, b.names), a.parsed, b.parsed); exceeds {
				others = append(others, b.Name)
			}
		}
		if len(others) > 0 {
			r.plan.alarm("give nobody both policy %q and one of %s: in Vault one holds the other back, and in coffer they add up", a.Name, some(others))
		}
	}
}

func overlap(these, those []string) bool {
	for _, a := range these {
		for _, b := range those {
			if strings.HasPrefix(a, strings.TrimSuffix(b, anyRest)) || strings.HasPrefix(b, strings.TrimSuffix(a, anyRest)) {
				return true
			}
		}
	}
	return false
}
