// Package policy is for writing policy packs: programs that check, and may mend,
// secrets before a coffer server stores them.
//
// A pack is a main package that calls [Main]:
//
//	type Config struct{ MinLength int }
//
//	func main() {
//		policy.Main(policy.Pack[Config]{
//			Defaults: Config{MinLength: 16},
//			Policies: []policy.Policy[Config]{
//				policy.NewVariablePolicy("long-password", "Passwords are long.", checkLength),
//			},
//		})
//	}
//
//	func checkLength(ctx context.Context, w policy.Write, cfg Config, r *policy.Report) error {
//		if password, ok := w.Items["password"]; !ok {
//			r.NotApplicable("there is no password")
//		} else if len(password) < cfg.MinLength {
//			r.Violation("password", "is shorter than %d characters", cfg.MinLength)
//		}
//		return nil
//	}
//
// A callback objects through its report. It returns an error only if it could
// not do its job, and a panic counts as one. Callbacks run concurrently, may see
// a write twice, and may see one that is never stored.
//
// "coffer policy new" writes a pack to start from, and package policytest runs
// one in a Go test.
package policy

import (
	"context"
	"fmt"
	"iter"
	"os"

	"google.golang.org/grpc"

	"github.com/coffer/coffer/internal/plugin"
	"github.com/coffer/coffer/internal/policypb"
	"github.com/coffer/coffer/structs"
)

// Level is what becomes of a write that violates a policy. The operator's
// setting beats the policy's, which beats the pack's.
type Level = structs.Level

// The levels.
const (
	// Advisory stores the write, with a warning. It is the default.
	Advisory = structs.LevelAdvisory
	// Mandatory refuses the write.
	Mandatory = structs.LevelMandatory
	// Remediate runs the policy's remediation, and refuses the write if a
	// violation remains.
	Remediate = structs.LevelRemediate
	// Disabled does not run the policy.
	Disabled = structs.LevelDisabled
)

// Duration is a time.Duration that a configuration can give as "720h".
type Duration = structs.Duration

// Pack is a list of policies that share a configuration of type C, a struct. Its
// name is that of its binary.
//
// The operator gives the configuration as a JSON object. Each field in it
// replaces that field of Defaults, and an unknown field is an error. If *C has a
// method "Validate() error", a configuration that fails it cannot be set.
// Validate may also fill in unexported fields, such as a compiled pattern.
// Callbacks share the result, and must not change it.
type Pack[C any] struct {
	Description string
	// Level is for the policies that set none.
	Level    Level
	Defaults C
	// Policies run in this order.
	Policies []Policy[C]
}

// Main serves pack to the coffer server that started this process, and exits
// when that server stops.
func Main[C any](pack Pack[C]) {
	if err := pack.validate(); err != nil {
		fmt.Fprintln(os.Stderr, "invalid policy pack:", err)
	}
	// Even an invalid pack is served, so that enabling it tells what is wrong.
	plugin.Serve(plugin.PolicyPack, func(server grpc.ServiceRegistrar) { policypb.Register(server, pack.runner()) })
}

// A Policy is a [VariablePolicy] or a [SetPolicy].
type Policy[C any] interface{ define() definition[C] }

// definition has either check or checkSet.
type definition[C any] struct {
	name, description string
	level             Level
	check             func(context.Context, Write, C, *Report) error
	remediate         func(context.Context, Write, C) (Items, error)
	checkSet          func(context.Context, iter.Seq[Variable], C, *SetReport) error
}

// A VariablePolicy judges one write.
type VariablePolicy[C any] struct{ def definition[C] }

// NewVariablePolicy returns a policy that runs check on each write, and on each
// stored variable in "coffer policy check". The name holds letters, digits and
// dashes. The description states the rule; a writer who may not read the
// variable can be shown it in place of the report.
func NewVariablePolicy[C any](name, description string, check func(ctx context.Context, w Write, cfg C, r *Report) error) VariablePolicy[C] {
	return VariablePolicy[C]{definition[C]{name: name, description: description, check: check}}
}

// WithLevel returns p with a level of its own.
func (p VariablePolicy[C]) WithLevel(level Level) VariablePolicy[C] {
	p.def.level = level
	return p
}

// WithRemediation returns p with a way to mend a write, used only at [Remediate].
// It runs before any check, on the result of the remediation before it, and
// returns all the items to store, or nil to change nothing. It may change
// w.Items and return that.
func (p VariablePolicy[C]) WithRemediation(mend func(ctx context.Context, w Write, cfg C) (Items, error)) VariablePolicy[C] {
	p.def.remediate = mend
	return p
}

func (p VariablePolicy[C]) define() definition[C] { return p.def } //nolint:unused // called through Policy

// A SetPolicy judges many variables together.
type SetPolicy[C any] struct{ def definition[C] }

// NewSetPolicy returns a policy that "coffer policy check" runs once for each
// namespace. It does not run on writes. The variables arrive ordered by path,
// and can be ranged over once; [slices.Collect] keeps them.
func NewSetPolicy[C any](name, description string, check func(ctx context.Context, variables iter.Seq[Variable], cfg C, r *SetReport) error) SetPolicy[C] {
	return SetPolicy[C]{definition[C]{name: name, description: description, checkSet: check}}
}

// WithLevel returns p with a level of its own.
func (p SetPolicy[C]) WithLevel(level Level) SetPolicy[C] {
	p.def.level = level
	return p
}

func (p SetPolicy[C]) define() definition[C] { return p.def } //nolint:unused // called through Policy

const (
	maxPolicies          = 100
	maxDescriptionLength = 256
)

func (p Pack[C]) validate() error {
	var faults structs.Faults
	faults.Add(p.Level.Validate())
	if len(p.Policies) == 0 || len(p.Policies) > maxPolicies {
		faults.Addf("a pack has from 1 to %d policies, not %d", maxPolicies, len(p.Policies))
	}
	if len(p.Description) > maxDescriptionLength {
		faults.Addf("the pack's description is longer than %d bytes", maxDescriptionLength)
	}
	seen := map[string]bool{}
	for i, policy := range p.Policies {
		if policy == nil {
			faults.Addf("policy %d is nil", i+1)
			continue
		}
		def := policy.define()
		faults.Add(structs.ValidateName("policy", def.name))
		faults.Add(def.level.Validate())
		if seen[def.name] {
			faults.Addf("two policies are called %q", def.name)
		}
		seen[def.name] = true
		if def.check == nil && def.checkSet == nil {
			faults.Addf("policy %q has no check", def.name)
		}
		if len(def.description) > maxDescriptionLength {
			faults.Addf("the description of policy %q is longer than %d bytes", def.name, maxDescriptionLength)
		}
	}
	return faults.Err()
}
