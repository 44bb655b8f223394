// Command longhand reports Go statements that do more than one thing. Its arguments are Go files.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	clean := true
	for _, path := range os.Args[1:] {
		problems, err := check(path, nil)
		if err != nil {
			log.Fatal(err)
		}
		for _, problem := range problems {
			fmt.Println(problem)
			clean = false
		}
	}
	if !clean {
		os.Exit(1)
	}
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
