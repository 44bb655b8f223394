package cli

import (
	"context"
	"strings"

	"github.com/stepmesh/stepmesh/internal/draw"
)

type drawCommand struct {
	Graph   string `arg:"" help:"The graph's name."`
	Format  string `default:"text" enum:"text,mermaid" placeholder:"FORMAT" help:"text or mermaid. Default ${default}."`
	Version string `placeholder:"HASH" help:"Draw this version. Default the current one."`
}

func (c *drawCommand) Run(ctx context.Context, s *session) error {
	spec, err := s.mesh.Spec(ctx, c.Graph, c.Version)
	if err != nil {
		return err
	}
	drawing := draw.Text(spec)
	if c.Format == "mermaid" {
		drawing = draw.Mermaid(spec)
	}
	if s.JSON {
		s.out.json(map[string]any{"drawing": drawing, "spec": spec})
		return nil
	}
	for line := range strings.Lines(drawing) {
		s.out.line("%s", strings.TrimSuffix(line, "\n"))
	}
	return nil
}
