// Command longhand reports Go statements that do more than one thing. Its arguments are Go files, or folders of them.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	var problems []string
	for _, root := range os.Args[1:] {
		found, err := checkTree(root)
		if err != nil {
			log.Fatal(err)
		}
		problems = append(problems, found...)
	}
	if len(problems) > 0 {
		log.Fatal(strings.Join(problems, "\n"))
	}
}

// checkTree leaves out hidden folders and Node's packages, which hold other people's code.
func checkTree(root string) (problems []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		foreign := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"
		if entry.IsDir() && foreign && path != root {
			return fs.SkipDir
		}
		if entry.IsDir() || filepath.Ext(path) != ".go" {
			return nil
		}
		found, err := check(path, nil)
		problems = append(problems, found...)
		return err
	})
	return problems, err
}

// check returns the problems of one file. With a nil source, it reads the file at path.
func check(path string, source any) ([]string, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	if ast.IsGenerated(file) {
		return nil, nil
	}
	var problems []string
	for node := range ast.Preorder(file) {
		if problem := judge(node); problem != "" {
			problems = append(problems, fmt.Sprintf("%s: %s", positions.Position(node.Pos()), problem))
		}
	}
	return problems, nil
}
