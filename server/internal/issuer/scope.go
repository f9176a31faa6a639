package issuer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/structs"
)

// resolve returns the identity that claims have if iss signed them, or why its
// rules refuse them.
func resolve(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	var none structs.WorkloadIdentity
	if !slices.ContainsFunc(c.texts("aud"), func(aud string) bool { return slices.Contains(iss.Audience, aud) }) {
		return none, fmt.Errorf("its audience is not one of %q", []string(iss.Audience))
	}
	for _, name := range slices.Sorted(maps.Keys(iss.BoundClaims)) {
		if !slices.ContainsFunc(c.texts(name), func(value string) bool { return matchesAny(iss.BoundClaims[name], value) }) {
			return none, fmt.Errorf("its claim %q is missing or has a value that is not allowed", name)
		}
	}
	id, err := scope(iss, c)
	if err != nil {
		return none, err
	}
	if structs.ValidateName("namespace", id.Namespace) != nil || !matchesAny(iss.Namespaces, id.Namespace) {
		return none, fmt.Errorf("its namespace %.128q is not one of the issuer's", id.Namespace)
	}
	id.Issuer, id.Subject = iss.Name, c.text("sub")
	return id, nil
}

func matchesAny(globs []string, text string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return acl.Match(glob, text) })
}

func scope(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	switch iss.Type {
	case structs.NomadIssuer:
		return nomadScope(iss, c)
	case structs.KubernetesIssuer:
		return kubernetesScope(iss, c)
	case structs.GitHubIssuer:
		return githubScope(iss, c)
	case structs.GitLabIssuer:
		return gitlabScope(iss, c)
	case structs.SPIFFEIssuer:
		return spiffeScope(iss, c)
	case structs.CustomIssuer:
		return mappedScope(iss, c)
	}
	return structs.WorkloadIdentity{}, fmt.Errorf("this server does not know issuers of type %q", iss.Type)
}

// chain returns root, and the paths that the segments add one at a time. It
// ends at the first that is not exactly one segment: mending that one could
// produce another workload's.
func chain(root string, segments ...string) []string {
	paths := []string{root}
	for _, segment := range segments {
		path := paths[len(paths)-1] + "/" + segment
		if !structs.IsSegment(segment) || len(path) > structs.MaxPathLength {
			break
		}
		paths = append(paths, path)
	}
	return paths
}

// nomadScope takes the job as it is. Nomad already names the parent of a
// periodic or dispatched job, so an ID that looks like a child's is not one.
func nomadScope(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	if err := c.require("nomad_namespace", "nomad_job_id"); err != nil {
		return structs.WorkloadIdentity{}, err
	}
	job := &structs.JobACL{Namespace: c.text("nomad_namespace"), JobID: c.text("nomad_job_id"), Task: c.text("nomad_task")}
	var ok bool
	if job.Group, ok = nomadGroup(c.text("sub"), job, c.text("nomad_service")); !ok {
		// Without the group, a deny that is attached to it would be missed.
		return structs.WorkloadIdentity{}, errors.New(`its "sub" claim is not REGION:NAMESPACE:JOB:GROUP:TASK:IDENTITY for the job and task that it names`)
	}
	return structs.WorkloadIdentity{
		ID:        c.text("nomad_allocation_id"),
		Namespace: job.Namespace,
		Chain:     chain(iss.ScopeMapping().Root, job.JobID, job.Group, job.Task),
		Job:       job,
	}, nil
}

// nomadGroup finds the group in a subject. Job, group and task may all hold
// colons, so it removes the parts that it knows.
func nomadGroup(subject string, job *structs.JobACL, service string) (string, bool) {
	_, rest, _ := strings.Cut(subject, ":"+job.Namespace+":"+job.JobID+":")
	rest = rest[:max(strings.LastIndexByte(rest, ':'), 0)]
	group, ok := strings.CutSuffix(rest, ":"+cmp.Or(service, job.Task))
	return group, ok && group != ""
}

func kubernetesScope(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	const namespace, account = "/kubernetes.io/namespace", "/kubernetes.io/serviceaccount/name"
	return structs.WorkloadIdentity{
		ID:        c.text("/kubernetes.io/pod/name"),
		Namespace: c.text(namespace),
		Chain:     chain(iss.ScopeMapping().Root, c.text(account)),
	}, c.require(namespace, account)
}

func githubScope(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	if err := c.require("repository"); err != nil {
		return structs.WorkloadIdentity{}, err
	}
	// This event has the base branch as its ref, though a stranger's pull
	// request sets it off.
	if c.text("event_name") == "pull_request_target" && iss.BoundClaims["ref"] != nil && iss.BoundClaims["event_name"] == nil {
		return structs.WorkloadIdentity{}, errors.New(`a pull_request_target run passes for its base ref only if the issuer binds "event_name"`)
	}
	owner, repository, _ := strings.Cut(c.text("repository"), "/")
	paths := chain(iss.ScopeMapping().Root, owner, repository, c.text("environment"))
	return structs.WorkloadIdentity{
		ID:        c.text("run_id"),
		Namespace: iss.Namespaces[0],
		Chain:     paths[min(2, len(paths)):], // from the repository down
	}, nil
}

func gitlabScope(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	if runsIn := c.text("job_project_id"); runsIn != "" && runsIn != c.text("project_id") {
		return structs.WorkloadIdentity{}, errors.New("its job runs in another project than the one that its code comes from")
	}
	if iss.BoundClaims["ref"] != nil && iss.BoundClaims["ref_type"] == nil && c.text("ref_type") != "branch" {
		return structs.WorkloadIdentity{}, errors.New(`its ref is not a branch, and a tag can have any name: the issuer must bind "ref_type" or "ref_path" to accept tags`)
	}
	id, err := mappedScope(iss, c)
	id.ID = c.text("job_id")
	return id, err
}

func spiffeScope(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	path, ok := strings.CutPrefix(c.text("sub"), "spiffe://"+iss.TrustDomain+"/")
	if !ok || path == "" {
		return structs.WorkloadIdentity{}, fmt.Errorf(`its "sub" claim is not a workload of the trust domain %s`, iss.TrustDomain)
	}
	id, err := mappedScope(iss, c)
	if m := iss.ScopeMapping(); len(m.Segments) == 0 {
		id.Chain = chain(m.Root, strings.Split(path, "/")...)
	}
	return id, err
}

func mappedScope(iss *structs.Issuer, c claims) (structs.WorkloadIdentity, error) {
	m := iss.ScopeMapping()
	namespace := iss.Namespaces[0]
	var required, segments []string
	if m.NamespaceClaim != "" {
		namespace = c.text(m.NamespaceClaim)
		required = append(required, m.NamespaceClaim)
	}
	if len(m.Segments) > 0 {
		required = append(required, m.Segments[0])
	}
	for _, name := range m.Segments {
		segments = append(segments, c.text(name))
	}
	return structs.WorkloadIdentity{ID: c.text("jti"), Namespace: namespace, Chain: chain(m.Root, segments...)}, c.require(required...)
}
