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
		if len(fields) < 3 || fields[0] == "main" || strings.Contains(fields[1], "/internal/") || strings.HasPrefix(fields[1], module+"proto/") {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(fields[2]) }).Import(fields[1])
		if err != nil {
			log.Fatal(err)
		}
		for _, feature := range features(pkg) {
			// What names an internal type is for Stepmesh's own packages.
			if !strings.Contains(feature, "internal/") {
				lines = append(lines, strings.TrimPrefix(pkg.Path(), module)+": "+feature)
			}
		}
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
}

func features(pkg *types.Package) (found []string) {
	show := func(t types.Type) string {
		return types.TypeString(t, func(other *types.Package) string {
			if other == pkg {
				return ""
			}
			return strings.TrimPrefix(other.Path(), module)
		})
	}
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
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
