package main

import (
	"testing"

	"github.com/coffer/coffer/sdk/policy"
	"github.com/coffer/coffer/sdk/policy/policytest"
)

func TestShortPasswordIsAViolation(t *testing.T) {
	write := policy.Write{Path: "app/db", Items: policy.Items{"password": "too-short"}}
	if result := policytest.Check(t, pack, write); !result.Violates("long-password", "password") {
		t.Errorf("by default: %+v", result)
	}

	lenient := pack
	lenient.Defaults.MinLength = 8
	if result := policytest.Check(t, lenient, write); len(result.Violations) > 0 {
		t.Errorf("with MinLength 8: %+v", result)
	}
}

func TestURLIsUpgraded(t *testing.T) {
	result := policytest.Remediate(t, pack, policy.Write{Path: "app/api", Items: policy.Items{"url": "http://example.com"}})
	if result.Items["url"] != "https://example.com" || len(result.Violations) > 0 {
		t.Errorf("got %+v", result)
	}
}

func TestSharedUserIsAViolation(t *testing.T) {
	result := policytest.CheckSet(t, pack,
		policy.Variable{Path: "billing/db", Items: policy.Items{"user": "app"}},
		policy.Variable{Path: "shop/db", Items: policy.Items{"user": "app"}},
	)
	if !result.Violates("own-user", "user") {
		t.Errorf("got %+v", result)
	}
}
