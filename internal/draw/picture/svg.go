package picture

import (
	"context"
	"fmt"
	"html"
	"strings"

	"github.com/stepmesh/stepmesh/internal/draw"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// SVG pictures a graph, with its subgraphs open.
func SVG(ctx context.Context, g *pb.GraphSpec) ([]byte, error) {
	const unscaled = 1
	f, err := loadFaces(unscaled)
	if err != nil {
		return nil, err
	}
	// The viewer picks the font, so leave room for a wider one.
	s, err := arrange(ctx, g, func(text string, size float64) float64 {
		return 1.05 * f.width(f.replaceMissing(text, func(rune) string { return "W" }), size)
	})
	if err != nil {
		return nil, err
	}
	out := &svgCanvas{}
	out.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" `)
	fmt.Fprintf(out, `width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" `, s.Width, s.Height)
	out.WriteString(`font-family="Helvetica, Arial, sans-serif" text-anchor="middle">` + "\n")
	fmt.Fprintf(out, "<title>%s</title>\n", html.EscapeString(draw.Printable(g.GetName())))
	out.box(point{}, s.Width, s.Height, squareCorner, paper, paper)
	s.paint(out)
	return []byte(out.String() + "</svg>\n"), nil
}

type svgCanvas struct{ strings.Builder }

func (c *svgCanvas) box(at point, width, height, radius float64, fill, edge colour) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="%.1f" fill="#%06x" stroke="#%06x"/>`+"\n",
		at.X, at.Y, width, height, radius, fill, edge)
}

func coordinates(points []point) string {
	pairs := make([]string, len(points))
	for i, p := range points {
		pairs[i] = fmt.Sprintf("%.1f,%.1f", p.X, p.Y)
	}
	return strings.Join(pairs, " ")
}

func (c *svgCanvas) curve(points []point, dashed bool) {
	dashes := ""
	if dashed {
		dashes = ` stroke-dasharray="4 4"`
	}
	fmt.Fprintf(c, `<path d="M%s C%s" fill="none" stroke="#%06x" stroke-width="1.25"%s/>`+"\n",
		coordinates(points[:1]), coordinates(points[1:]), line, dashes)
}

func (c *svgCanvas) triangle(points []point) {
	fmt.Fprintf(c, `<polygon points="%s" fill="#%06x"/>`+"\n", coordinates(points), line)
}

func (c *svgCanvas) text(centre point, size float64, fill colour, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" font-size="%.0f" fill="#%06x">%s</text>`+"\n",
		centre.X, baseline(centre, size), size, fill, html.EscapeString(text))
}

func baseline(centre point, size float64) float64 { return centre.Y + 0.35*size }
