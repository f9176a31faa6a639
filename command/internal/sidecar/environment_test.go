package sidecar

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/structs"
)

func buildEnv(t *testing.T, cfg Config, envCfg EnvConfig, items answer) ([]string, error) {
	t.Helper()
	cfg.Logger = hclog.NewNullLogger()
	e, err := newEnvironment(cfg, envCfg)
	if err != nil {
		return nil, err
	}
	var o outcome
	env := e.build(answeredSources(t, map[sourceKey]answer{
		variableKey("default", "db"):   found(structs.Items{"pass word": "p", "link": "coffer://db#link", "nul": "AA=="}, "nul"),
		variableKey("prod", "db"):      found(structs.Items{"user": "u"}),
		variableKey("default", "gone"): {},
	}), items.Content, &o)
	return env, o.err()
}

func TestEnvironment(t *testing.T) {
	for name, tc := range map[string]struct {
		cfg    Config
		envCfg EnvConfig
		items  answer
		want   []string
	}{
		"credentials stay behind": {
			cfg:  Config{Env: []string{"COFFER_TOKEN=t", "COFFER_TOKEN_FILE=f", "COFFER_CACHE_KEY=k"}},
			want: []string{},
		},
		"items follow what is inherited": {
			cfg:   Config{Env: []string{"A=inherited"}},
			items: found(structs.Items{"A": "item", "b": "", "BIN": "/w=="}, "BIN"),
			want:  []string{"A=inherited", "A=item", "BIN=\xff", "b="},
		},
		"references win, and are resolved once": {
			cfg:   Config{Env: []string{"A=coffer://db#pass%20word", "B=coffer://db?namespace=prod#user", "C=coffer://db#link", "D=see coffer://db#x"}},
			items: found(structs.Items{"A": "item", "E": "coffer://db#link"}),
			want:  []string{"D=see coffer://db#x", "E=coffer://db#link", "A=p", "B=u", "C=coffer://db#link"},
		},
		"steering names need an opt-in": {
			envCfg: EnvConfig{Allow: []string{"PYTHONPATH"}},
			items:  found(structs.Items{"PATH": "x", "LD_PRELOAD": "x", "DYLD_LIBRARY_PATH": "x", "BASH_ENV": "x", "COFFER_ADDR": "x", "PYTHONPATH": "y", "LDAP": "z"}),
			want:   []string{"LDAP=z", "PYTHONPATH=y"},
		},
		"what fits no variable is only a file": {
			cfg:   Config{Dir: "dir"},
			items: found(structs.Items{"tls.crt": "x", "NUL": "\x00", "A": "1"}),
			want:  []string{"A=1"},
		},
		"items can be kept out": {
			cfg:    Config{Env: []string{"A=coffer://db#pass word"}},
			envCfg: EnvConfig{NoItems: true},
			items:  found(structs.Items{"tls.crt": "x", "B": "1"}),
			want:   []string{"A=p"},
		},
	} {
		if got, err := buildEnv(t, tc.cfg, tc.envCfg, tc.items); got == nil || !slices.Equal(got, tc.want) || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, tc.want)
		}
	}
}

func TestEnvironmentNamesEveryItemThatDoesNotFit(t *testing.T) {
	items := structs.Items{"a-b": marker, "1a": marker, "A=B": marker, "": marker, "NUL": marker + "\x00", "BIG": marker + strings.Repeat("x", maxEnvEntry)}
	env, err := buildEnv(t, Config{}, EnvConfig{}, found(items))
	if env != nil || err == nil || strings.Contains(err.Error(), marker) {
		t.Fatalf("got %.40q, %v", env, err)
	}
	for name := range items {
		if !strings.Contains(err.Error(), `item "`+name+`"`) {
			t.Errorf("%q is not named in: %v", name, err)
		}
	}
}

func TestALaterItemThatDoesNotFitHoldsBackOnlyAChildThatHasIt(t *testing.T) {
	for name, tc := range map[string]struct {
		item, value string
		want        []string // nil if the environment must stay
	}{
		"a bad name":                 {"a-b", marker, []string{"OLD=inherited", "CERT=2", "KEY=2"}},
		"a name like an entry":       {"KEY=1", marker, []string{"OLD=inherited", "CERT=2", "KEY=2"}},
		"a bad value of a new item":  {"NEW", marker + "\x00", []string{"OLD=inherited", "CERT=2", "KEY=2"}},
		"a bad value for inherited":  {"OLD", marker + "\x00", []string{"OLD=inherited", "CERT=2", "KEY=2"}},
		"a bad value of an old item": {"CERT", marker + strings.Repeat("x", maxEnvEntry), nil},
	} {
		e, err := newEnvironment(Config{Env: []string{"OLD=inherited"}, Logger: hclog.NewNullLogger()}, EnvConfig{})
		if err != nil {
			t.Fatal(err)
		}
		var o outcome
		ss := answeredSources(t, nil)
		e.set(e.build(ss, structs.Content{Items: structs.Items{"CERT": "1", "KEY": "1"}}, &o))

		later := structs.Items{"CERT": "2", "KEY": "2"}
		later[tc.item] = tc.value
		if got := e.build(ss, structs.Content{Items: later}, &o); !slices.Equal(got, tc.want) || (got == nil) != (tc.want == nil) {
			t.Errorf("%s: got %.40q, want %q", name, got, tc.want)
		}
		if err := o.err(); err == nil || !strings.Contains(err.Error(), `item "`+tc.item+`"`) || strings.Contains(err.Error(), marker) {
			t.Errorf("%s: the error is %.200v", name, err)
		}
	}
}

func TestBadReferencesAreNamed(t *testing.T) {
	for ref, want := range map[string]string{
		"coffer://db":               "names no item",
		"coffer://#a":               "path is empty",
		"coffer:///db#a":            "empty segment",
		"coffer://db?ns=prod#a":     "only",
		"coffer://db?namespace=*#a": "letters",
		"coffer://db#100%":          "%25",
		"coffer://db#absent":        `item "absent": not found`,
		"coffer://gone#a":           "not found",
		"coffer://db#nul":           "NUL",
	} {
		env, err := buildEnv(t, Config{Env: []string{"NAME=" + ref}}, EnvConfig{}, answer{})
		if env != nil || err == nil || !strings.Contains(err.Error(), "NAME="+ref) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want an error with %q", ref, env, err, want)
		}
	}
}
