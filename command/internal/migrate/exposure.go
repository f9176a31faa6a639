package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/structs"
)

// warnOfExposure finds where coffer will grant more than the source did.
func (p *Plan) warnOfExposure(ctx context.Context) error {
	var keys []structs.Key
	for _, v := range carried[*variable](p) {
		keys = append(keys, v.key)
	}
	for _, s := range carried[*secret](p) {
		keys = append(keys, s.key)
	}
	p.warnOfTokens()
	p.warnOfOperators()
	p.warnOfWorkloads(keys)
	for _, check := range []func(context.Context, []structs.Key) error{p.warnOfOwnPolicies, p.warnOfOwnIssuers, p.warnOfOwnVariables, p.warnOfOwnHolders} {
		// Each reads all that it needs before it warns, so it can be repeated.
		if _, err := patiently(ctx, func() (struct{}, error) { return struct{}{}, check(ctx, keys) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) warnOfTokens() {
	tokens := carried[*token](p)
	var immortal []string
	for _, t := range tokens {
		if t.Type == structs.ManagementToken {
			p.alarm("token %s (%q) is a management token: it may do anything in coffer, to what did not come from Nomad too", t.AccessorID, t.Name)
		}
		if t.ExpirationTime == nil {
			immortal = append(immortal, t.AccessorID)
		}
	}
	if len(immortal) > 0 {
		p.alarm("the imported tokens %s never expire", some(immortal))
	}
	if len(tokens) > 0 {
		p.alarm("a token that is revoked in Nomad stays valid in coffer: from now on, revoke it in both")
	}
}

func (p *Plan) warnOfOperators() {
	var names []string
	for _, imported := range carried[*policy](p) {
		rights := acl.Compile(imported.parsed)
		if slices.ContainsFunc([]acl.OperatorCapability{acl.OperatorWrite, acl.KeyringRotate, acl.KeyringDelete}, rights.AllowsOperator) {
			names = append(names, imported.Name)
		}
	}
	if len(names) > 0 {
		p.alarm("the operator rules of policies %s were for Nomad's servers, and now let their holders change coffer's members or keyring too", some(names))
	}
}

func (p *Plan) warnOfWorkloads(keys []structs.Key) {
	issuers := carried[*issuer](p)
	if len(issuers) == 0 {
		return
	}
	p.alarm("issuer %q accepts a task's JWT until it expires, whereas Nomad refuses it once its allocation ends: keep each identity's ttl short", issuers[0].Name)
	for _, imported := range carried[*policy](p) {
		job := attachment(imported.Policy)
		rights := acl.Compile(imported.parsed)
		regained := matching(keys, func(key structs.Key) bool {
			if key.Namespace != job.Namespace || !onJobsChain(job.JobID, key.Path) {
				return false
			}
			decision := rights.Explain(acl.Read, key)
			rule := decision.Rule
			return !decision.Allowed && rule != nil && rule.Namespace == key.Namespace && rule.Path == key.Path && !slices.Contains(rule.Capabilities, "deny")
		})
		if len(regained) > 0 {
			p.alarm("in Nomad, policy %q keeps its job from reading %s by an exact rule without read; in coffer only a deny does that", imported.Name, some(regained))
		}
	}
}

// onJobsChain reports whether a task of the job, or of any if it is "", might
// read path with no policy.
func onJobsChain(job, path string) bool {
	root := strings.TrimSuffix("nomad/jobs/"+job, "/")
	return path == "nomad/jobs" || isUnder(root, path)
}

func isUnder(root, path string) bool { return strings.HasPrefix(path+"/", root+"/") }

func matching(keys []structs.Key, match func(structs.Key) bool) []string {
	var names []string
	for _, key := range keys {
		if match(key) {
			names = append(names, key.Namespace+":"+key.Path)
		}
	}
	return names
}

func reachedBy(parsed *acl.Policy, keys []structs.Key) []string {
	rights := acl.Compile(parsed)
	return matching(keys, func(key structs.Key) bool {
		return rights.Allows(acl.List, key) || rights.Allows(acl.Write, key) || rights.Allows(acl.Destroy, key)
	})
}
