package policy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"runtime/debug"
	"sync/atomic"

	"github.com/coffer/coffer/internal/policypb"
	"github.com/coffer/coffer/structs"
)

func init() {
	policypb.Local = func(pack any) policypb.Pack { return pack.(runnable).runner() }
}

// runnable is a [Pack] of any type of configuration.
type runnable interface{ runner() policypb.Pack }

func (p Pack[C]) runner() policypb.Pack {
	r := &runner[C]{pack: p, invalid: p.validate(), byName: map[string]definition[C]{}}
	if r.invalid == nil {
		for _, policy := range p.Policies {
			r.byName[policy.define().name] = policy.define()
		}
	}
	return r
}

type runner[C any] struct {
	pack    Pack[C]
	invalid error
	byName  map[string]definition[C]
	last    atomic.Pointer[parsedConfig[C]]
}

type parsedConfig[C any] struct {
	source []byte
	config C
}

// prepare returns the configuration for a call, parsing it only when it changes.
func (r *runner[C]) prepare(source []byte) (config C, err error) {
	if r.invalid != nil {
		return config, fmt.Errorf("invalid pack: %w", r.invalid)
	}
	if last := r.last.Load(); last != nil && bytes.Equal(last.source, source) {
		return last.config, nil
	}
	if config, err = configure(r.pack.Defaults, source); err != nil {
		return config, fmt.Errorf("invalid configuration: %w", err)
	}
	r.last.Store(&parsedConfig[C]{source, config})
	return config, nil
}

func (r *runner[C]) Describe(_ context.Context, request *policypb.DescribeRequest) (*policypb.Description, error) {
	if _, err := r.prepare(request.Config); err != nil {
		return nil, err
	}
	description := &policypb.Description{Description: text(r.pack.Description)}
	for _, policy := range r.pack.Policies {
		def := policy.define()
		description.Policies = append(description.Policies, &policypb.Description_Policy{
			Name:        def.name,
			Description: text(def.description),
			Level:       string(cmp.Or(def.level, r.pack.Level)),
			Set:         def.checkSet != nil,
			Remediates:  def.remediate != nil,
		})
	}
	return description, nil
}

func (r *runner[C]) Remediate(ctx context.Context, request *policypb.WriteRequest) (*policypb.Remedies, error) {
	config, err := r.prepare(request.Config)
	if err != nil {
		return nil, err
	}
	items := cloneItems(request.GetVariable().GetItems())
	reply := new(policypb.Remedies)
	for _, name := range request.Policies {
		mend := r.byName[name].remediate
		if mend == nil {
			return nil, fmt.Errorf("the pack has no remediation %q", name)
		}
		var mended Items
		err := guard(func() (err error) {
			if mended, err = mend(ctx, newWrite(request, items), config); err != nil || mended == nil {
				return err
			}
			if err := (structs.Content{Items: mended}).Validate(); err != nil {
				return fmt.Errorf("its result cannot be stored: %w", err)
			}
			return nil
		})
		remedy := new(policypb.Remedies_Remedy)
		if err != nil {
			remedy.Failure = failureText(err)
		} else if mended != nil {
			remedy = difference(items, mended)
			remedy.Apply(items)
		}
		reply.Remedies = append(reply.Remedies, remedy)
	}
	return reply, nil
}

func difference(before, after Items) *policypb.Remedies_Remedy {
	remedy := &policypb.Remedies_Remedy{Set: Items{}}
	for name, value := range after {
		if old, ok := before[name]; !ok || old != value {
			remedy.Set[name] = value
		}
	}
	for name := range before {
		if _, ok := after[name]; !ok {
			remedy.Removed = append(remedy.Removed, name)
		}
	}
	return remedy
}

func (r *runner[C]) Check(ctx context.Context, request *policypb.WriteRequest) (*policypb.Verdicts, error) {
	config, err := r.prepare(request.Config)
	if err != nil {
		return nil, err
	}
	reply := new(policypb.Verdicts)
	for _, name := range request.Policies {
		check := r.byName[name].check
		if check == nil {
			return nil, fmt.Errorf("the pack has no variable policy %q", name)
		}
		var report Report
		err := guard(func() error {
			return check(ctx, newWrite(request, request.GetVariable().GetItems()), config, &report)
		})
		reply.Verdicts = append(reply.Verdicts, report.findings.verdict(err))
	}
	return reply, nil
}

func (r *runner[C]) CheckSet(ctx context.Context, request *policypb.SetRequest, variables iter.Seq[*policypb.Variable]) (*policypb.Verdict, error) {
	config, err := r.prepare(request.Config)
	if err != nil {
		return nil, err
	}
	check := r.byName[request.Policy].checkSet
	if check == nil {
		return nil, fmt.Errorf("the pack has no set policy %q", request.Policy)
	}
	var passes atomic.Int32
	once := func(yield func(Variable) bool) {
		if passes.Add(1) > 1 {
			return
		}
		for variable := range variables {
			if !yield(newVariable(variable)) {
				return
			}
		}
	}
	var report SetReport
	err = guard(func() error { return check(ctx, once, config, &report) })
	if passes.Load() > 1 {
		err = errors.New("it ranged over the variables twice; keep them with slices.Collect")
	}
	return report.findings.verdict(err), nil
}

// guard makes a panic the failure of one policy, not of its whole pack.
func guard(callback func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "a policy panicked\n%s", debug.Stack())
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return callback()
}
