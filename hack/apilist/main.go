// Command apilist prints the module's public Go API, a feature a line. A change that keeps every
// line of an earlier list breaks no program.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const module = "github.com/stepmesh/stepmesh/"

func main() {
	list := exec.Command("go", "list", "-export", "-f", "{{.Name}} {{.ImportPath}} {{.Export}}", "./...")
	list.Stderr = os.Stderr
	listed, err := list.Output()
	if err != nil {
		log.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(string(listed)) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		// buf compares the generated package's source.
		if len(fields) < 3 || fields[0] == "main" || strings.Contains(fields[1], "/internal/") ||
			strings.HasPrefix(fields[1], module+"proto/") {
			continue
		}
		openExport := func(string) (io.ReadCloser, error) { return os.Open(fields[2]) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", openExport).Import(fields[1])
		if err != nil {
			log.Fatal(err)
		}
		for _, feature := range features(pkg) {
			line := strings.TrimPrefix(pkg.Path(), module) + ": " + feature
			if strings.Contains(feature, "internal/") {
				log.Fatalf("the API names an internal type; make the type public, or unexport what names it:\n%s", line)
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
}

func features(pkg *types.Package) (found []string) {
	show := printer{pkg}.show
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add("const %s %s = %s", name, show(object.Type()), object.Val().ExactString())
		case *types.TypeName:
			fields, isStruct := object.Type().Underlying().(*types.Struct)
			switch {
			case object.IsAlias():
				add("type %s = %s", name, show(types.Unalias(object.Type())))
				continue
			case isStruct:
				add("type %s struct", show(object.Type()))
				for field := range fields.Fields() {
					if field.Exported() {
						add("field %s.%s %s", name, field.Name(), show(field.Type()))
					}
				}
			default:
				// An interface is one line, since a further method would break its implementations.
				add("type %s %s", show(object.Type()), show(object.Type().Underlying()))
			}
			for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
				if method.Obj().Exported() {
					add("method %s.%s %s", name, method.Obj().Name(), show(method.Type()))
				}
			}
		default:
			add("%s %s", name, show(object.Type()))
		}
	}
	return found
}

// printer writes types without what may change freely: the names of parameters, and unexported methods.
type printer struct{ pkg *types.Package }

func (p printer) show(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		return p.signature(t)
	case *types.Interface:
		var methods []string
		for method := range t.Methods() {
			if method.Exported() {
				methods = append(methods, method.Name()+" "+p.show(method.Type()))
			}
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	}
	return p.plain(t)
}

func (p printer) plain(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other == p.pkg {
			return ""
		}
		return strings.TrimPrefix(other.Path(), module)
	})
}

func (p printer) signature(s *types.Signature) string {
	list := func(tuple *types.Tuple) (shown []string) {
		for v := range tuple.Variables() {
			shown = append(shown, p.show(v.Type()))
		}
		return shown
	}
	text := "func"
	params := list(s.Params())
	for param := range s.TypeParams().TypeParams() {
		text += "[" + p.plain(param) + " " + p.plain(param.Constraint()) + "]"
	}
	if s.Variadic() {
		last := len(params) - 1
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	results := strings.Join(list(s.Results()), ", ")
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(text + "(" + strings.Join(params, ", ") + ") " + results)
}
