package access_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/coffer/coffer/internal/testkit/coffertest"
	"github.com/coffer/coffer/structs"
)

var readTeam = structs.Policy{Rules: coffertest.Grant("team", "app/*", "read")}

func TestAManagerRunsTheirNamespace(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	o.policy("theirs", structs.Policy{Rules: coffertest.Grant("other", "*", "read")})
	o.role(o.Token, "their-role", "theirs")
	o.HTTP(o.manager, http.MethodGet, "/v1/acl/policy/app", nil).Want(404)
	o.put(o.manager, "app", readTeam).Want(200)
	o.role(o.manager, "developers", "app")
	o.token(o.manager, structs.Token{Policies: []string{"app"}}).Want(403, "must expire")
	ci := structs.Token{Name: "ci", Roles: []structs.RoleLink{{Name: "developers"}}, ExpirationTTL: structs.Duration(time.Hour)}
	ci = coffertest.Decode[structs.Token](o.token(o.manager, ci).Want(200, `"Namespaces":["team"]`))
	o.wantRead(ci.SecretID, "team", "app/db", true)
	o.wantRead(o.manager, "team", "app/db", false)

	get := func(path string) coffertest.Reply { return o.HTTP(o.manager, http.MethodGet, "/v1/acl/"+path, nil) }
	get("capabilities?namespace=team").Want(200, `["manage"]`)
	get("policies").Want(200, `"app"`, `"boss"`).Lacks("theirs")
	get("policy/theirs").Want(403).Lacks("other")
	get("roles").Want(200, "developers").Lacks("their-role")
	get("tokens").Want(200, ci.AccessorID).Lacks("lead", ci.SecretID)
	get("token/"+ci.AccessorID).Want(200, `"ci"`).Lacks(ci.SecretID)
	renamed := structs.Token{Name: "deploy", Type: structs.ClientToken, Policies: []string{"app"}}
	o.HTTP(o.manager, http.MethodPut, "/v1/acl/token/"+ci.AccessorID, renamed).Want(200, "deploy").Lacks(ci.SecretID)
	o.HTTP(o.Token, http.MethodPut, "/v1/acl/token/"+ci.AccessorID, structs.Token{Type: structs.ManagementToken}).Want(400, "manager")

	// The team's own tokens do not hold a name against it.
	o.HTTP(o.manager, http.MethodDelete, "/v1/acl/policy/app", nil).Want(200)
	o.put(o.manager, "app", readTeam).Want(200)
	o.HTTP(o.manager, http.MethodDelete, "/v1/acl/token/"+ci.AccessorID, nil).Want(200)
	o.wantRead(ci.SecretID, "team", "app/db", false)

	o.put(o.manager, "x", structs.Policy{Rules: "namespace {"}).Want(400, "line 1")
	o.put(o.manager, "x", structs.Policy{Rules: `namespace "team" { policy = "deny" }`}).Want(403, "whole namespace")
	o.put(o.manager, "x", structs.Policy{}).Want(403, "no namespace")
	o.Must(http.MethodDelete, "/v1/acl/policy/boss", nil)
	o.put(o.manager, "app", readTeam).Want(403, "manage")
}

// Callers with the same policies share their compiled rules.
func TestTokensWithOnePolicyKeepTheirOwnConfinement(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	o.put(o.manager, "app", readTeam).Want(200)
	wish := structs.Token{Policies: []string{"app"}, ExpirationTTL: structs.Duration(time.Hour)}
	confined := coffertest.Decode[structs.Token](o.token(o.manager, wish).Want(200)).SecretID
	free := coffertest.Decode[structs.Token](o.token(o.Token, wish).Want(200)).SecretID
	o.wantRead(free, "other", "app/db", false)

	o.policy("app", structs.Policy{Rules: readTeam.Rules + "\n" + coffertest.Grant("other", "app/*", "read")})
	o.wantRead(free, "other", "app/db", true)
	o.wantRead(confined, "other", "app/db", false)
	o.wantRead(confined, "team", "app/db", true)
}

func TestManageByAGlobSurvivesACloserBlockButNotADenial(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	const manageAll = `namespace "*" { capabilities = ["manage"] }`
	o.put(o.NewToken(manageAll, readTeam.Rules).SecretID, "app", readTeam).Want(200)
	o.put(o.NewToken(manageAll, `namespace "team" { policy = "deny" }`).SecretID, "app", readTeam).Want(403)
	o.put(o.NewToken(manageAll).SecretID, "all", structs.Policy{Rules: coffertest.Grant("*", "x", "read")}).Want(403, "glob")
	o.policy("anonymous", structs.Policy{Rules: manageAll})
	o.put("", "app", readTeam).Want(403)
}

func TestAPolicyThatAnIssuerGivesToOtherNamespacesIsNotAManagers(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	o.policy("app", readTeam)
	wider := structs.Policy{Rules: coffertest.Grant("team", "*", "read", "write")}
	for _, namespaces := range [][]string{{"*"}, {"team*"}, {"team", "other"}} {
		o.trust("cluster", structs.Issuer{Type: structs.KubernetesIssuer, Namespaces: namespaces, Policies: []string{"app"}})
		o.put(o.manager, "app", wider).Want(403, "beyond your namespaces")
		o.HTTP(o.manager, http.MethodDelete, "/v1/acl/policy/app", nil).Want(403)
	}
	o.cluster("team", "app")
	o.trust("github", githubIssuer("app"))
	o.put(o.manager, "app", wider).Want(200)
}

func TestAManagerPlansOnlyInsideTheirNamespace(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	variableIn := func(namespace string) []structs.DeclaredVariable {
		return []structs.DeclaredVariable{{Namespace: namespace, Path: "app/db", Plain: structs.Items{"user": "app"}}}
	}
	app := readTeam
	app.Name, app.Workloads = "app", []structs.Attachment{{Namespace: "team", Path: "k8s/app"}}
	ours := structs.Manifest{Name: "ours", Variables: variableIn("team"), Policies: []structs.Declared[structs.Policy]{{Spec: app}}}
	plan := func(req structs.PlanRequest) coffertest.Reply {
		return o.HTTP(o.manager, http.MethodPut, "/v1/manifests/plan", req)
	}
	plan(structs.PlanRequest{Manifest: ours}).Want(200, "create", "no issuer has such workloads")
	plan(structs.PlanRequest{Manifest: ours, Save: true}).Want(403)
	o.HTTP(o.manager, http.MethodPut, "/v1/manifests/apply", structs.ApplyRequest{Manifest: ours}).Want(403)

	o.Must(http.MethodPut, "/v1/manifests/apply", structs.ApplyRequest{Manifest: ours})
	o.Must(http.MethodGet, "/v1/acl/policy/app", nil).Want(200, "k8s/app")
	plan(structs.PlanRequest{Manifest: ours, Destroy: true}).Want(200, "delete")
	o.put(o.manager, "app", readTeam).Want(403, "belongs to manifest")

	o.Must(http.MethodPut, "/v1/manifests/apply", structs.ApplyRequest{Manifest: structs.Manifest{Name: "theirs", Variables: variableIn("other")}})
	for _, m := range []structs.Manifest{
		{Name: "theirs"},
		{Name: "new", Variables: variableIn("other")},
		{Name: "new", Issuers: []structs.Declared[structs.Issuer]{{Spec: structs.Issuer{Name: "x"}}}},
		{Name: "new", Certificates: []structs.Declared[structs.Certificate]{{Spec: structs.Certificate{Path: "x"}}}},
		{Name: "new", Destinations: []structs.Destination{{Name: "d", Provider: "vault", Config: map[string]string{"token": "coffer://app/db?namespace=other#user"}}}},
	} {
		plan(structs.PlanRequest{Manifest: m}).Want(403).Lacks("app/db")
	}
}

func TestAManagerCannotOverwriteAPolicyThatIsMadeMeanwhile(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	theirs := structs.Policy{Rules: coffertest.Grant("other", "*", "read")}
	for i := range 50 {
		name := fmt.Sprint("p", i)
		var both sync.WaitGroup
		both.Go(func() { o.put(o.manager, name, readTeam) })
		both.Go(func() { o.put(o.Token, name, theirs) })
		both.Wait()
		o.Must(http.MethodGet, "/v1/acl/policy/"+name, nil).Want(200, "other")
	}
}
