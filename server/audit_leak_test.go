package server_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestRoutesOpenToStrangersCannotFillTheAuditFile(t *testing.T) {
	t.Parallel()
	s := auditedServer(t)
	setup := len(auditRecords(t, s))
	for range 20 {
		for _, route := range []string{"vars", "namespaces", "self", "acl/policies", "acl/roles", "acl/token/self", "certificates"} {
			s.HTTP("", http.MethodGet, "/v1/"+route, nil).Want(200)
		}
	}
	if added := len(auditRecords(t, s)) - setup; added > 5 {
		t.Errorf("strangers added %d records", added)
	}
}

func TestASecretGivenAsAnIDStaysOutOfTheAuditFile(t *testing.T) {
	t.Parallel()
	s := auditedServer(t)
	for _, route := range []string{"workload", "acl/role", "acl/policy", "acl/token", "operator/keyring/key"} {
		s.HTTP(s.Token, http.MethodDelete, "/v1/"+route+"/"+s.Token, nil)
	}
	text, err := os.ReadFile(s.Config.AuditFile)
	if err != nil || !strings.Contains(string(text), "workload.stop") || strings.Contains(string(text), s.Token) {
		t.Errorf("%v; the audit file holds:\n%s", err, text)
	}
}
