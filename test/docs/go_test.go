package docs

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var packages = []string{
	"context", "errors", "fmt", "log", "net/http", "testing", "time",
	"./agent", "./agent/agenttest", "./agent/deep", "./agent/middleware", "./agent/openai", "./agent/provider",
	"./auth", "./client", "./graph", "./nodeworker", "./security", "./stepmeshtest", "./store", "./tool", "./toolsvc",
}

// excerpt matches the complaints that only say that a fragment is not a whole program.
var excerpt = regexp.MustCompile(`not used$|^missing return$|^no new variables|^(too many|not enough) return values`)

func TestGoFragmentsCompile(t *testing.T) {
	args := append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)
	list := exec.CommandContext(t.Context(), "go", args...)
	list.Dir = root
	header := "package page\n"
	exports := map[string]string{}
	var names []string
	for line := range strings.Lines(string(must(list.Output()))) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		header += `import "` + path + "\"\n"
		exports[path] = export
		names = append(names, filepath.Base(path))
	}
	files := token.NewFileSet()
	imports := importer.ForCompiler(files, "gc",
		func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	prelude := header + string(must(os.ReadFile("testdata/prelude.txt")))
	check := func(name, code string) (problems []string) {
		var fragment *ast.File
		var err error
		for _, whole := range []string{
			code,
			header + code,
			header + "func _() (graph.Update, error) {\n" + code + "}",
			header + "var _ = agent.Config{\n" + code + "}",
		} {
			fragment, err = parser.ParseFile(files, name, whole, parser.SkipObjectResolution)
			if err == nil {
				break
			}
		}
		if err != nil {
			return []string{err.Error()}
		}
		fragment.Name.Name = "page"
		config := types.Config{Importer: imports, Error: func(err error) {
			problem, _ := errors.AsType[types.Error](err)
			harmless := excerpt.MatchString(problem.Msg) || strings.Contains(problem.Msg, "declar")
			if files.File(problem.Pos).Name() == name && !harmless {
				problems = append(problems, problem.Msg)
			}
		}}
		declarations := must(parser.ParseFile(files, "prelude", prelude, parser.SkipObjectResolution))
		_, _ = config.Check("page", files, []*ast.File{fragment, declarations}, nil)
		return problems
	}
	if len(check("wrong", "graph.Set(&s.Reply, 1)\n")) == 0 || len(check("wrong", "b.Nod()\n")) == 0 {
		t.Fatal("a wrong fragment passes")
	}
	for _, b := range blocks(t, "go") {
		if problems := check(b.page, b.code); len(problems) > 0 {
			t.Errorf("%s: %q in\n%s", b.page, problems, b.code)
		}
	}

	// Prose names things as in `graph.Retry(…)` and `b.Pool`, which need only exist.
	mention := regexp.MustCompile(`\b(?:[bc]|` + strings.Join(names, "|") + `)\.[A-Z]\w+`)
	for page, text := range pages() {
		spans := strings.Join(inline.FindAllString(fenced.ReplaceAllString(text, ""), -1), "")
		if mentions := mention.FindAllString(spans, -1); len(mentions) > 0 {
			for _, problem := range check(page, "_ = "+strings.Join(mentions, "\n_ = ")+"\n") {
				if strings.Contains(problem, "undefined") || strings.Contains(problem, "not exported") {
					t.Errorf("%s: %s", page, problem)
				}
			}
		}
	}
}
