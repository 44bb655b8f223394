package cli

import (
	"context"
	"io"
	"os"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/files/graphfile"
)

type applyCommand struct {
	Files  []string `arg:"" optional:"" name:"file" help:"Graphs as YAML or JSON; - for standard input."`
	Check  bool     `help:"Only check the files. This needs no mesh."`
	Schema bool     `help:"Print the files' JSON Schema, for editors."`
}

func (c *applyCommand) Run(ctx context.Context, s *session) error {
	if c.Schema {
		schema, err := graphfile.Schema()
		s.out.write(string(schema))
		return err
	}
	if len(c.Files) == 0 {
		return usagef("name a file; see `stepmesh apply --help`")
	}
	// All are read first, so that a mistake in one applies none.
	graphs := make([]*spec.Graph, len(c.Files))
	for i, name := range c.Files {
		var err error
		graphs[i], err = s.readGraph(name)
		if err != nil {
			return usagef("%v", err)
		}
	}
	for _, g := range graphs {
		for _, warning := range g.Advice {
			s.note("warning: graph %q: %s", g.Name, warning)
		}
		verdict := "valid"
		if !c.Check {
			if _, err := s.mesh.Apply(ctx, g.Spec); err != nil {
				return err
			}
			verdict = "current"
		}
		// The warnings are never null in JSON.
		result := map[string]any{"graph": g.Name, "version": g.Version, "warnings": append([]string{}, g.Advice...)}
		s.confirm(result, "Version %s of graph %q is %s.", g.Version, g.Name, verdict)
	}
	return nil
}

func (s *session) readGraph(name string) (_ *spec.Graph, err error) {
	var source io.Reader
	if name == "-" {
		source, err = s.takeStdin("a graph")
		if err != nil {
			return nil, err
		}
		return graphfile.Read("standard input", source)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return graphfile.Read(name, file)
}
