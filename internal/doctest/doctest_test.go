package doctest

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
	"slices"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pages() map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "*/README.md", "sdk/*/README.md"} {
		for _, path := range must(filepath.Glob(filepath.Join("../..", pattern))) {
			texts[path] = string(must(os.ReadFile(path)))
		}
	}
	return texts
}

var packages = []string{
	"context", "fmt", "log", "testing", "time", "./agent", "./agent/agenttest", "./agent/deep", "./agent/middleware", "./agent/openai", "./agent/provider",
	"./client", "./graph", "./nodeworker", "./stepmeshtest", "./store", "./tool", "./toolsvc",
}

// excerpt matches the complaints that only say that a fragment is not a whole program.
var excerpt = regexp.MustCompile(`not used$|^missing return$|^no new variables|^(too many|not enough) return values`)

func TestGoFragmentsCompile(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)...)
	list.Dir = "../.."
	header, exports := "package page\n", map[string]string{}
	for line := range strings.Lines(string(must(list.Output()))) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		header, exports[path] = header+`import "`+path+"\"\n", export
	}
	files := token.NewFileSet()
	imports := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	prelude := header + string(must(os.ReadFile("testdata/prelude.txt")))
	check := func(name, code string) (problems []string) {
		var fragment *ast.File
		var err error
		for _, whole := range []string{
			code, header + code, header + "func _() (graph.Update, error) {\n" + code + "}", header + "var _ = agent.Config{\n" + code + "}",
		} {
			if fragment, err = parser.ParseFile(files, name, whole, parser.SkipObjectResolution); err == nil {
				break
			}
		}
		if err != nil {
			return []string{err.Error()}
		}
		fragment.Name.Name = "page"
		config := types.Config{Importer: imports, Error: func(err error) {
			if problem, _ := errors.AsType[types.Error](err); files.File(problem.Pos).Name() == name && !excerpt.MatchString(problem.Msg) && !strings.Contains(problem.Msg, "declar") {
				problems = append(problems, problem.Msg)
			}
		}}
		_, _ = config.Check("page", files, []*ast.File{fragment, must(parser.ParseFile(files, "prelude", prelude, parser.SkipObjectResolution))}, nil)
		return problems
	}
	if len(check("wrong", "graph.Set(&s.Reply, 1)\n")) == 0 || len(check("wrong", "b.Nod()\n")) == 0 {
		t.Fatal("a wrong fragment passes")
	}
	count := 0
	for path, text := range pages() {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if count++; len(check(path, block[1])) > 0 {
				t.Errorf("%s: %q in\n%s", path, check(path, block[1]), block[1])
			}
		}
	}
	if count == 0 {
		t.Error("the manual has no Go")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	for path, text := range pages() {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			target := path
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			_, err := os.Stat(target)
			if err != nil || found[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(must(os.ReadFile(target))), -1), func(title []string) bool {
				return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(title[1], "")), " ", "-") == found[2]
			}) {
				t.Errorf("%s: %s leads nowhere", path, found[0])
			}
		}
	}
}
