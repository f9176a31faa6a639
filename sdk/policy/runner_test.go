package policy_test

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/coffer/coffer/internal/policypb"
	"github.com/coffer/coffer/sdk/policy"
	"github.com/coffer/coffer/sdk/policy/policytest"
)

type config struct {
	Limit int
	Words []string
	Tags  map[string]string
}

func (c config) Validate() error {
	if c.Limit < 0 {
		return errors.New("the limit is negative")
	}
	return nil
}

func pass(context.Context, policy.Write, config, *policy.Report) error { return nil }

func packOf(policies ...policy.Policy[config]) policy.Pack[config] {
	return policy.Pack[config]{Defaults: config{Limit: 3, Words: []string{"a", "b"}, Tags: map[string]string{"x": "1"}}, Policies: policies}
}

func TestConfigurationReplacesWholeFieldsOfTheDefaults(t *testing.T) {
	var seen config
	pack := packOf(policy.NewVariablePolicy("spy", "", func(_ context.Context, _ policy.Write, cfg config, _ *policy.Report) error {
		seen = cfg
		return nil
	}))
	runner := policypb.Local(pack)
	for _, test := range []struct {
		source string
		want   config
	}{
		{`{"words": ["c"], "Tags": {"y": "2"}}`, config{3, []string{"c"}, map[string]string{"y": "2"}}},
		{``, packOf().Defaults},
	} {
		if _, err := runner.Check(t.Context(), &policypb.WriteRequest{Config: []byte(test.source), Policies: []string{"spy"}}); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(seen, test.want) {
			t.Errorf("%s gave %+v", test.source, seen)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	good := policy.NewVariablePolicy("good", "", pass)
	for want, test := range map[string]struct {
		pack   policy.Pack[config]
		config string
	}{
		`unknown field "Limt"`: {packOf(good), `{"Limt": 1}`},
		"Limit of type int":    {packOf(good), `{"Limit": "1"}`},
		"limit is negative":    {packOf(good), `{"Limit": -1}`},
		"not a JSON object":    {packOf(good), `[]`},
		"from 1 to":            {pack: packOf()},
		"two policies":         {pack: packOf(good, good)},
		"is nil":               {pack: packOf(nil)},
		"has no check":         {pack: packOf(policy.NewSetPolicy[config]("empty", "", nil))},
		"only letters":         {pack: packOf(policy.NewVariablePolicy("a b", "", pass))},
		`level "strict"`:       {pack: packOf(good.WithLevel("strict"))},
	} {
		_, err := policypb.Local(test.pack).Describe(t.Context(), &policypb.DescribeRequest{Config: []byte(test.config)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRemediationsBuildOnEachOtherAndChecksChangeNothing(t *testing.T) {
	appending := func(suffix string) policy.Policy[config] {
		vandal := func(_ context.Context, w policy.Write, _ config, r *policy.Report) error {
			if w.Items["value"] != "-ab" {
				r.Violation("value", "is %s", w.Items["value"])
			}
			clear(w.Items)
			return nil
		}
		return policy.NewVariablePolicy(suffix, "", vandal).WithRemediation(func(_ context.Context, w policy.Write, _ config) (policy.Items, error) {
			return policy.Items{"value": w.Items["value"] + suffix}, nil
		})
	}
	items := policy.Items{"value": "-", "extra": "dropped"}
	result := policytest.Remediate(t, packOf(appending("a"), appending("b")), policy.Write{Items: items})
	if !reflect.DeepEqual(result.Items, policy.Items{"value": "-ab"}) || !slices.Equal(result.Passed, []string{"a", "b"}) || items["value"] != "-" {
		t.Errorf("got %+v, from %v", result, items)
	}
}

func TestAMalfunctionIsNeverAPass(t *testing.T) {
	failing := func(name string, fail func() error) policy.Policy[config] {
		return policy.NewVariablePolicy(name, "", func(context.Context, policy.Write, config, *policy.Report) error { return fail() })
	}
	runner := policypb.Local(packOf(
		failing("silent", func() error { return errors.New("") }),
		failing("panics", func() error { panic("boom") }),
		policy.NewSetPolicy("twice", "", func(_ context.Context, variables iter.Seq[policy.Variable], _ config, _ *policy.SetReport) error {
			_, _ = slices.Collect(variables), slices.Collect(variables)
			return nil
		}),
	))
	reply, err := runner.Check(t.Context(), &policypb.WriteRequest{Policies: []string{"silent", "panics"}})
	if err != nil || reply.Verdicts[0].Failure == "" || reply.Verdicts[1].Failure != "panic: boom" {
		t.Errorf("got %v, %v", reply, err)
	}
	verdict, err := runner.CheckSet(t.Context(), &policypb.SetRequest{Policy: "twice"}, slices.Values([]*policypb.Variable{{}}))
	if err != nil || !strings.Contains(verdict.Failure, "twice") {
		t.Errorf("got %v, %v", verdict, err)
	}
}
