// This is a coffer policy pack. Build it, put the binary in every server's
// --policy-dir, and turn it on with "coffer policy enable NAME".
package main

import (
	"context"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/coffer/coffer/sdk/policy"
)

// Config is what an operator can set, with "coffer policy enable --config FILE".
type Config struct {
	MinLength int
}

// Validate keeps a mistaken configuration from being set.
func (c Config) Validate() error {
	if c.MinLength < 1 {
		return errors.New("field MinLength must be at least 1")
	}
	return nil
}

var pack = policy.Pack[Config]{
	Description: "Our rules for secrets.",
	Defaults:    Config{MinLength: 16},
	Policies: []policy.Policy[Config]{
		policy.NewVariablePolicy("long-password", "A password is long.", checkLength),
		policy.NewVariablePolicy("https", "A URL uses HTTPS.", checkURLs).WithRemediation(upgradeURLs),
		policy.NewSetPolicy("own-user", "No two variables share a user.", checkUsers),
	},
}

func main() { policy.Main(pack) }

// A policy objects through its report. An error would mean that it broke down.
func checkLength(_ context.Context, w policy.Write, cfg Config, r *policy.Report) error {
	if password, ok := w.Items["password"]; !ok {
		r.NotApplicable("there is no password")
	} else if utf8.RuneCountInString(password) < cfg.MinLength {
		r.Violation("password", "is shorter than %d characters", cfg.MinLength)
	}
	return nil
}

func checkURLs(_ context.Context, w policy.Write, _ Config, r *policy.Report) error {
	for name, value := range w.Items {
		if strings.HasPrefix(value, "http://") {
			r.Violation(name, "is a URL without TLS")
		}
	}
	return nil
}

// A remediation runs before the checks, at the level "remediate" only.
func upgradeURLs(_ context.Context, w policy.Write, _ Config) (policy.Items, error) {
	for name, value := range w.Items {
		if rest, ok := strings.CutPrefix(value, "http://"); ok {
			w.Items[name] = "https://" + rest
		}
	}
	return w.Items, nil
}

// A set policy sees a whole namespace, in "coffer policy check".
func checkUsers(_ context.Context, variables iter.Seq[policy.Variable], _ Config, r *policy.SetReport) error {
	paths := map[string]string{} // by user
	for v := range variables {
		user, ok := v.Items["user"]
		if !ok {
			continue
		}
		if first, taken := paths[user]; taken {
			r.Violation(v.Path, "user", "is also in %s", first)
		} else {
			paths[user] = v.Path
		}
	}
	return nil
}
