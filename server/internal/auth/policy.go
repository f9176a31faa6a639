package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
)

// A link gives a caller a policy.
type link struct {
	policy string
	// namespaces, unless nil, are the only ones in which the policy grants by this link.
	namespaces []string
}

func linksTo(policies, namespaces []string) []link {
	links := make([]link, len(policies))
	for i, policy := range policies {
		links[i] = link{policy, namespaces}
	}
	return links
}

// narrower returns the namespaces that both lists allow; nil allows all.
func narrower(a, b []string) []string {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return slices.DeleteFunc(slices.Clone(a), func(namespace string) bool { return !slices.Contains(b, namespace) })
}

// A pool is a list of links, compiled. All callers with those links share it, so a
// fleet does not hold its policies' rules once for each workload.
type pool struct {
	// sources has each link's policy, or nil for one that is missing.
	sources        []*state.Record
	rights         *acl.ACL
	found, missing []string
}

// compile gives caller the rights of those linked policies that exist.
func (a *Authenticator) compile(view *state.View, caller *Caller, links []link) (*Caller, error) {
	slices.SortFunc(links, func(a, b link) int { return strings.Compare(a.policy, b.policy) })
	sources := make([]*state.Record, len(links))
	for i, link := range links {
		sources[i] = view.Record(state.Kind[*storepb.Policy](), link.policy)
	}
	key := fmt.Sprintf("%#v", links)
	p, ok := a.pools.Get(key)
	if !ok || !slices.Equal(p.sources, sources) {
		p = &pool{sources: sources}
		if err := a.fill(p, view, links); err != nil {
			return nil, err
		}
		a.pools.Add(key, p)
	}
	caller.ACL, caller.Policies, caller.MissingPolicies = p.rights, p.found, p.missing
	return caller, nil
}

func (a *Authenticator) fill(p *pool, view *state.View, links []link) error {
	var policies []*acl.Policy
	p.found = []string{}
	for _, link := range links {
		stored, ok := state.Get[*storepb.Policy](view, link.policy)
		if !ok {
			p.missing = append(p.missing, link.policy)
			continue
		}
		policy, err := a.Parse(stored)
		if err != nil {
			return err // skipping a policy could skip a deny
		}
		if link.namespaces != nil {
			policy = policy.ConfinedTo(link.namespaces)
		}
		policies, p.found = append(policies, policy), append(p.found, link.policy)
	}
	p.rights, p.found, p.missing = acl.Compile(policies...), slices.Clip(slices.Compact(p.found)), slices.Clip(slices.Compact(p.missing))
	return nil
}

// Parse returns the rules of a stored policy, and keeps them for the next call.
func (a *Authenticator) Parse(stored state.Typed[*storepb.Policy]) (*acl.Policy, error) {
	if policy, ok := a.policies.Get(stored.Record); ok {
		return policy, nil
	}
	policy, err := acl.Parse(stored.ID, stored.Value.Rules)
	if err != nil {
		return nil, fmt.Errorf("stored policy %q no longer parses: %s", stored.ID, err.Error())
	}
	a.policies.Add(stored.Record, policy)
	return policy, nil
}
