//go:build compat

package baseline

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/coffer/coffer/"

func TestBaselineOfTheGoAPI(t *testing.T) {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", module+"...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	var public, promises []string
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		path, name := fields[0], fields[1]
		exports[path] = fields[2]
		if strings.HasPrefix(path, module) && !strings.Contains(path+"/", "/internal/") && name != "main" && fields[2] != "" {
			public = append(public, path)
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range public {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				for _, promise := range describe(pkg.Scope().Lookup(name)) {
					promises = append(promises, strings.TrimPrefix(path, module)+": "+promise)
				}
			}
		}
	}
	Check(t, "go-api.txt", promises)
}

func describe(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", object.Name(), spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{"var " + object.Name() + " " + spell(object.Type())}
	case *types.Func:
		return []string{"func " + object.Name() + signature(object.Signature())}
	}
	return describeType(object.Name(), object.Type())
}

// describeType gives each field and method a line, since adding one breaks
// nobody. An interface is one line, since there it does.
func describeType(name string, t types.Type) (lines []string) {
	declared := "type " + spell(t)
	switch shape := t.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, declared+" struct")
		if types.Comparable(t) {
			lines = append(lines, declared+" is comparable")
		}
		for field := range shape.Fields() {
			if field.Exported() && field.Embedded() {
				lines = append(lines, "embedded "+name+"."+field.Name()+" "+spell(field.Type()))
			} else if field.Exported() {
				lines = append(lines, "field "+name+"."+field.Name()+" "+spell(field.Type()))
			}
		}
	case *types.Interface:
		var methods []string
		for method := range shape.Methods() {
			methods = append(methods, method.Name()+signature(method.Signature()))
		}
		return []string{declared + " interface{" + strings.Join(methods, "; ") + "}"}
	default:
		lines = append(lines, declared+" "+spell(shape))
	}
	onValue := types.NewMethodSet(t)
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if f := method.Obj(); f.Exported() {
			receiver := name
			if onValue.Lookup(f.Pkg(), f.Name()) == nil {
				receiver = "*" + name
			}
			lines = append(lines, "func ("+receiver+") "+f.Name()+signature(method.Type().(*types.Signature)))
		}
	}
	return lines
}

// signature leaves out the names of the parameters, which are no promise.
func signature(s *types.Signature) string {
	var generic, in, out []string
	for p := range s.TypeParams().TypeParams() {
		generic = append(generic, spell(p)+" "+spell(p.Constraint()))
	}
	for v := range s.Params().Variables() {
		in = append(in, spell(v.Type()))
	}
	for v := range s.Results().Variables() {
		out = append(out, spell(v.Type()))
	}
	if s.Variadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	text := "(" + strings.Join(in, ", ") + ")"
	if len(generic) > 0 {
		text = "[" + strings.Join(generic, ", ") + "]" + text
	}
	if len(out) > 0 {
		text += " (" + strings.Join(out, ", ") + ")"
	}
	return text
}

func spell(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + signature(s)
	}
	return types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
}
