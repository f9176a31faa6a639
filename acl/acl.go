package acl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coffer/coffer/structs"
)

// Scope is what a workload's identity adds to its policies, and takes away.
type Scope struct {
	// Namespace and Chain name the paths that it may read and list with no policy.
	Namespace string
	Chain     []string
	// Confine, unless nil, holds globs of the only namespaces in which it has any
	// right. A confined workload has no operator rights.
	Confine []string
}

// ACL holds a caller's rights. It is immutable; the zero value allows nothing.
type ACL struct {
	management bool
	scope      Scope
	operator   rights
	limit      *ACL // if set, it must allow as well

	exact map[pattern]*rule // the rules on variables without a wildcard
	// These lists have the closest rule first.
	globs      []*rule // the other rules on variables
	namespaces []*rule // the rules on namespaces themselves
	denials    []*rule // those of namespaces that deny
}

// A rule is the sum of what the policies say about one pattern.
type rule struct {
	pattern
	rights
	policies []string
	// closeness ranks the whole pattern, and namespaceCloseness its first half.
	closeness, namespaceCloseness int
}

// outranks reports whether r stays in force despite denial, which may be nil.
func (r *rule) outranks(denial *rule) bool {
	return denial == nil || r.namespaceCloseness > denial.namespaceCloseness
}

var management = &ACL{management: true}

// Management returns the ACL that allows everything.
func Management() *ACL { return management }

// Compile pools policies into an ACL.
func Compile(policies ...*Policy) *ACL {
	a := &ACL{exact: map[pattern]*rule{}}
	pool := map[pattern]*rule{}
	for _, policy := range policies {
		a.operator |= policy.operator
		for p, granted := range policy.rules {
			r := pool[p]
			if r == nil {
				r = &rule{pattern: p, closeness: closeness(p.namespace + p.path), namespaceCloseness: closeness(p.namespace)}
				pool[p] = r
			}
			r.rights |= granted
			r.policies = append(r.policies, policy.name)
		}
	}
	for p, r := range pool {
		switch {
		case p.path == "":
			a.namespaces = append(a.namespaces, r)
		case r.closeness == exact:
			a.exact[p] = r
		default:
			a.globs = append(a.globs, r)
		}
	}
	slices.SortFunc(a.globs, closestFirst)
	slices.SortFunc(a.namespaces, closestFirst)
	for _, r := range a.namespaces {
		if r.denies() {
			a.denials = append(a.denials, r)
		}
	}
	return a
}

// For returns the ACL of a workload that has a's policies. The two share their rules,
// and the caller must leave the scope's lists unchanged.
func (a *ACL) For(scope Scope) *ACL {
	scoped := *a
	scoped.scope = scope
	return &scoped
}

func closestFirst(a, b *rule) int {
	return cmp.Or(cmp.Compare(b.closeness, a.closeness), strings.Compare(b.namespace, a.namespace), strings.Compare(b.path, a.path))
}

// IsManagement reports whether a allows everything.
func (a *ACL) IsManagement() bool { return a.management }

// Allows reports whether the caller may do c to a variable. It does not allocate.
func (a *ACL) Allows(c Capability, key structs.Key) bool { return a.decide(c, key).allowed }

// AllowsByPolicy is [ACL.Allows] without a workload's implicit access.
func (a *ACL) AllowsByPolicy(c Capability, key structs.Key) bool {
	v := a.decide(c, key)
	return v.allowed && !v.implicit
}

// A verdict is the answer for one capability on one variable.
type verdict struct {
	allowed  bool
	implicit bool  // allowed by the scope alone
	rule     *rule // the closest, if any
	limited  bool  // refused by the limit alone
}

func (a *ACL) decide(c Capability, key structs.Key) verdict {
	v := a.decideAlone(c, key)
	if v.allowed && a.limit != nil && !a.limit.Allows(c, key) {
		return verdict{limited: true}
	}
	return v
}

// decideAlone leaves a's limit aside.
func (a *ACL) decideAlone(c Capability, key structs.Key) verdict {
	if a.management {
		return verdict{allowed: true}
	}
	if !a.reaches(key.Namespace) {
		return verdict{}
	}
	r := a.closestRule(key)
	if r != nil && (r.denies() || r.grants(c.right())) {
		return verdict{allowed: !r.denies(), rule: r}
	}
	implicit := implicitRights.grants(c.right()) && a.onChain(key)
	return verdict{allowed: implicit, implicit: implicit, rule: r}
}

// closestRule returns the rule that decides about key, or nil.
func (a *ACL) closestRule(key structs.Key) *rule {
	denial := firstMatch(a.denials, key.Namespace)
	if r := a.exact[pattern{key.Namespace, key.Path}]; r != nil && r.outranks(denial) {
		return r
	}
	for _, r := range a.globs {
		if r.outranks(denial) && Match(r.namespace, key.Namespace) && Match(r.path, key.Path) {
			return r
		}
	}
	return denial
}

func firstMatch(rules []*rule, namespace string) *rule {
	for _, r := range rules {
		if Match(r.namespace, namespace) {
			return r
		}
	}
	return nil
}

func (a *ACL) onChain(key structs.Key) bool {
	return key.Namespace == a.scope.Namespace && slices.Contains(a.scope.Chain, key.Path)
}

// reaches reports whether namespace is within the caller's confinement.
func (a *ACL) reaches(namespace string) bool {
	return a.scope.Confine == nil ||
		slices.ContainsFunc(a.scope.Confine, func(glob string) bool { return Match(glob, namespace) })
}

// granting returns the rules in force in namespace that grant any of wanted.
func (a *ACL) granting(namespace string, wanted rights) []*rule {
	denial := firstMatch(a.denials, namespace)
	var found []*rule
	consider := func(r *rule) {
		if r.grants(wanted) && r.outranks(denial) && Match(r.namespace, namespace) {
			found = append(found, r)
		}
	}
	for _, r := range a.exact {
		consider(r)
	}
	for _, r := range slices.Concat(a.globs, a.namespaces) {
		consider(r)
	}
	return found
}

// ListPrefixes narrows a listing: every path in namespace that the caller may
// list starts with one of the results. They are sorted, and none is a prefix of
// another. Each path found must still pass [ACL.Allows].
func (a *ACL) ListPrefixes(namespace string) []string {
	if a.management {
		return []string{""}
	}
	if !a.reaches(namespace) {
		return nil
	}
	var all, prefixes []string
	for _, r := range a.granting(namespace, mayList) {
		all = append(all, literalPrefix(r.path))
	}
	for _, path := range a.scope.Chain {
		if a.Allows(List, structs.Key{Namespace: namespace, Path: path}) {
			all = append(all, path)
		}
	}
	slices.Sort(all)
	for _, prefix := range all {
		if len(prefixes) == 0 || !strings.HasPrefix(prefix, prefixes[len(prefixes)-1]) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// SeesNamespace reports whether the caller may know of a namespace: its scope or
// a rule grants something in it.
func (a *ACL) SeesNamespace(name string) bool {
	return a.passes(func(a *ACL) bool {
		listable := func(path string) bool { return a.Allows(List, structs.Key{Namespace: name, Path: path}) }
		return slices.ContainsFunc(a.scope.Chain, listable) || a.reaches(name) && len(a.granting(name, anyRight)) > 0
	})
}

// WritesIn reports whether a rule grants write on some path of namespace. Any one
// path must still pass [ACL.Allows].
func (a *ACL) WritesIn(namespace string) bool {
	return a.passes(func(a *ACL) bool { return a.reaches(namespace) && len(a.granting(namespace, mayWrite)) > 0 })
}

// MayRegisterWorkloads reports whether the closest block for namespace has the
// capability register-workload.
func (a *ACL) MayRegisterWorkloads(namespace string) bool {
	return a.passes(func(a *ACL) bool {
		r := firstMatch(a.namespaces, namespace)
		return a.reaches(namespace) && r != nil && r.grants(mayRegister) && r.outranks(firstMatch(a.denials, namespace))
	})
}

// AllowsOperator reports whether the caller may do c to the cluster.
func (a *ACL) AllowsOperator(c OperatorCapability) bool {
	return a.passes(func(a *ACL) bool { return a.scope.Confine == nil && a.operator.grants(c.right()) })
}
