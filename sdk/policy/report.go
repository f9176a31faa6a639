package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/coffer/coffer/internal/policypb"
)

// Violations beyond these are only counted.
const (
	maxViolations    = 100
	maxSetViolations = 10_000
)

// Report takes a variable policy's answer. A policy that reports nothing passes.
// It is safe for concurrent use.
type Report struct{ findings findings }

// Violation objects to an item, present or missing, or to the whole variable if
// item is "". The message follows the item's name, as in "is too short". Keep
// values out of it: the server hides those that it recognizes, but not a part
// of one.
func (r *Report) Violation(item, format string, args ...any) {
	r.findings.add(maxViolations, "", item, fmt.Sprintf(format, args...))
}

// NotApplicable says that the policy has nothing to judge here, which is not a
// pass. A violation overrides it.
func (r *Report) NotApplicable(reason string) { r.findings.skip(reason) }

// SetReport is the [Report] of a set policy.
type SetReport struct{ findings findings }

// Violation objects to an item of the variable at path, as [Report.Violation] does.
func (r *SetReport) Violation(path, item, format string, args ...any) {
	r.findings.add(maxSetViolations, path, item, fmt.Sprintf(format, args...))
}

// NotApplicable says that the policy has nothing to judge in this set.
func (r *SetReport) NotApplicable(reason string) { r.findings.skip(reason) }

type findings struct {
	mu         sync.Mutex
	violations []*policypb.Verdict_Violation
	omitted    uint64
	skipped    string
}

func (f *findings) add(limit int, path, item, message string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.violations) == limit {
		f.omitted++
		return
	}
	f.violations = append(f.violations, &policypb.Verdict_Violation{Path: text(path), Item: text(item), Message: text(message)})
}

func (f *findings) skip(reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.skipped = cmp.Or(text(reason), "no reason given")
}

// verdict sorts the violations, as policies mostly find them by ranging over maps.
func (f *findings) verdict(failure error) *policypb.Verdict {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case failure != nil:
		return &policypb.Verdict{Failure: failureText(failure)}
	case len(f.violations) == 0:
		return &policypb.Verdict{NotApplicable: f.skipped}
	}
	sorted := slices.SortedStableFunc(slices.Values(f.violations), func(a, b *policypb.Verdict_Violation) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Item, b.Item))
	})
	return &policypb.Verdict{Violations: sorted, Omitted: f.omitted}
}

// failureText is never empty, as that would read as a pass.
func failureText(err error) string { return cmp.Or(text(err.Error()), "no reason given") }

// text makes s fit for protobuf.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
