//go:build peers

package console

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coffer/coffer/structs"
)

const samples = "../../command/internal/itemfile/testdata"

type reading struct {
	structs.Content
	Error string
}

func (b *tab) readEnv(file []byte) reading {
	b.t.Helper()
	return evaluate[reading](b, `async base64 => {
		const [env, items] = await Promise.all([import("/ui/lib/env.js"), import("/ui/lib/items.js")]);
		try {
			return items.contentOf(env.parseEnv(env.decodeFile(Uint8Array.fromBase64(base64))));
		} catch (error) {
			return {Error: error.message};
		}
	}`, file)
}

func TestPeerConsoleReadsEnvFilesAsTheCLIDoes(t *testing.T) {
	b := signedIn(t)
	var expected map[string]reading
	data, err := os.ReadFile(filepath.Join(samples, "expected.json"))
	b.check(err)
	b.check(json.Unmarshal(data, &expected))
	files, err := filepath.Glob(filepath.Join(samples, "*.env"))
	if len(files) == 0 {
		t.Fatalf("found no samples (%v)", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		b.check(err)
		got, want := b.readEnv(data), expected[filepath.Base(file)]
		if !maps.Equal(got.Items, want.Items) || !strings.Contains(strings.ToLower(got.Error), want.Error) {
			t.Errorf("%s gives %q, want %q", file, got, want)
		}
	}

	cli := b.server.CLI()
	for i, text := range []string{
		"A=1\rB=2", "A=1\rB=2\n", "A=1\nA=1", "export=1\nexport\tB = 2", "export", "A", "=1", "# only", "A= #c\nB=#c\nC=a\t#c", "A=\u00a0x", "A=x\u2003",
		`A="\n\r\t\"\\\$\x` + "\\`\"", `A='\'`, `A="\"`, "A=\"a\"#c", "A=\"a\nb\"#c", "A='a\nb' #c", `A="a"b`, `A=a"b`, "A=1\n\ufeffB=2", "A=\x00",
		"__proto__=1\nclé.1-x=2", "A=/wAB # coffer:binary", "A=/wA # coffer:binary", "A=a\u2028b",
	} {
		got := b.readEnv([]byte(text))
		path := "case/" + string(rune('a'+i))
		var want structs.Variable
		if cli.WithStdin(text).Run("var", "put", path, "--in", "env", "-").ExitCode == 0 {
			want, _, err = b.server.Client().Variable(t.Context(), path, structs.Query{})
			b.check(err)
		}
		if !maps.Equal(got.Items, want.Items) || len(got.Binary) != len(want.Binary) {
			t.Errorf("%q gives %q, but the CLI stores %q", text, got, want.Content)
		}
	}
}
