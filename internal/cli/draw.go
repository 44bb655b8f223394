package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/stepmesh/stepmesh/internal/draw"
	"github.com/stepmesh/stepmesh/internal/draw/picture"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type drawCommand struct {
	Graph   string `arg:"" help:"The graph's name."`
	Format  string `placeholder:"FORMAT" help:"text, mermaid, svg or png. Default what the file's extension says, or else text."`
	Output  string `short:"o" placeholder:"FILE" help:"Write to this file instead of standard output."`
	Version string `placeholder:"HASH" help:"Draw this version. Default the current one."`
}

type drawer func(context.Context, *pb.GraphSpec) ([]byte, error)

func textDrawer(text func(*pb.GraphSpec) string) drawer {
	return func(_ context.Context, g *pb.GraphSpec) ([]byte, error) { return []byte(text(g)), nil }
}

var (
	drawers = map[string]drawer{
		"text":    textDrawer(draw.Text),
		"mermaid": textDrawer(draw.Mermaid),
		"svg":     picture.SVG,
		"png":     picture.PNG,
	}
	byExtension = map[string]string{".mmd": "mermaid", ".svg": "svg", ".png": "png"}
)

func (c *drawCommand) Run(ctx context.Context, s *session) error {
	format := cmp.Or(c.Format, byExtension[strings.ToLower(filepath.Ext(c.Output))], "text")
	toFile := c.Output != "" && c.Output != "-"
	if drawers[format] == nil {
		return usagef("--format must be text, mermaid, svg or png, not %q", format)
	}
	if format == "png" && (c.Output == "" || s.JSON && !toFile) {
		return usagef("a PNG is not text; give --output FILE, or without --json --output -")
	}
	spec, err := s.mesh.Spec(ctx, c.Graph, c.Version)
	if err != nil {
		return err
	}
	if spec.GetFactory() {
		s.note("Graph %q is built for each run, and no worker could build it without a run's settings, "+
			"so the drawing is empty.", c.Graph)
	}
	drawing, err := drawers[format](ctx, spec)
	if err != nil {
		return err
	}
	switch {
	case toFile:
		err = os.WriteFile(c.Output, drawing, 0o666)
		if err == nil {
			s.confirm(map[string]any{"file": c.Output}, "Wrote %s.", c.Output)
		}
	case s.JSON:
		s.out.json(map[string]any{"drawing": string(drawing), "spec": spec})
	case format == "png":
		_, err = s.out.w.Write(drawing)
	default:
		for line := range strings.Lines(string(drawing)) {
			s.out.line("%s", strings.TrimSuffix(line, "\n"))
		}
	}
	return err
}
