// Package starter writes the projects of `stepmesh new`.
package starter

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
)

// Each file's name ends in .tmpl, which hides it from this repository's own tools.
//
//go:embed all:templates
var templates embed.FS

// Project is a project to write.
type Project struct {
	Dir string
	// Language is python, go or typescript.
	Language string
	// Clone has the library for Go and TypeScript, which no registry has. It is looked for if it is empty.
	Clone string
}

// Step is what to type in one terminal, in the project's folder.
type Step struct {
	Purpose  string
	Commands [][]string
}

// Write returns the steps that run the project. It writes nothing into a folder that has files.
func (p Project) Write() (_ []Step, err error) {
	if err := requireEmpty(p.Dir); err != nil {
		return nil, err
	}
	if p.Language != "python" {
		p.Clone, err = findClone(p.Clone)
		if err != nil {
			return nil, err
		}
	}
	files, err := p.render()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(p.Dir, 0o777); err != nil {
		return nil, err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(p.Dir, name), text, 0o666); err != nil {
			return nil, err
		}
	}
	return p.steps(), nil
}

// requireEmpty allows a repository and a virtual environment, which people often make first.
func requireEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" && entry.Name() != ".venv" {
			return fmt.Errorf("%s is not empty, since it has %s; name a new folder", dir, entry.Name())
		}
	}
	return nil
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

func (p Project) render() (map[string][]byte, error) {
	dir, err := filepath.Abs(p.Dir)
	if err != nil {
		return nil, err
	}
	name := strings.Trim(notInAName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
	values := map[string]string{"Name": cmp.Or(name, "hello"), "Clone": filepath.ToSlash(p.Clone)}
	parsed, err := template.New("").Funcs(template.FuncMap{"quoted": quoted}).
		ParseFS(templates, path.Join("templates", p.Language, "*.tmpl"))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range parsed.Templates() {
		var text bytes.Buffer
		if err := file.Execute(&text, values); err != nil {
			return nil, err
		}
		files[strings.TrimSuffix(file.Name(), ".tmpl")] = text.Bytes()
	}
	if p.Language == "go" {
		// The project then builds with the very modules that the clone is tested with.
		files["go.sum"], err = os.ReadFile(filepath.Join(p.Clone, "go.sum"))
	}
	return files, err
}

// quoted gives a string that both JSON and a go.mod can read.
func quoted(text string) (string, error) {
	encoded, err := json.Marshal(text)
	return string(encoded), err
}

func (p Project) steps() []Step {
	mesh := Step{"Unless a mesh is running already, start one and leave it running:", [][]string{{"stepmesh", "dev"}}}
	worker := Step{Purpose: "In a second terminal, start the project's worker:"}
	try := Step{"In another terminal, run its graph and answer its question:", [][]string{
		{"stepmesh", "run", "hello", `{"name":"Ada"}`, "--thread=t1"},
		{"stepmesh", "resume", "t1", `"Hello"`},
	}}
	switch p.Language {
	case "go":
		worker.Commands = [][]string{{"go", "mod", "tidy"}, {"go", "run", "."}}
	case "typescript":
		library := filepath.Join(p.Clone, "sdk", "typescript")
		if _, err := os.Stat(filepath.Join(library, "dist", "index.js")); err != nil {
			worker.Commands = [][]string{
				{"npm", "--prefix", library, "ci"},
				{"npm", "--prefix", library, "run", "build"},
			}
		}
		worker.Commands = append(worker.Commands,
			[]string{"npm", "install"}, []string{"stepmesh", "apply", "hello.yaml"}, []string{"npm", "start"})
	default:
		mesh.Purpose = "Serve it, and leave that running:"
		return []Step{mesh, try}
	}
	return []Step{mesh, worker, try}
}
