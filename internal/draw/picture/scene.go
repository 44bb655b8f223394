// Package picture draws a graph as an SVG or a PNG. It links a JavaScript interpreter and a font,
// so only the command imports it.
package picture

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"

	"github.com/stepmesh/stepmesh/internal/draw"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// layoutScript is the console's layout, built by `make console`, so that both place a graph alike.
//
//go:embed layout.js
var layoutScript string

// mostShapes keeps the layout, whose cost grows faster than the graph, within seconds.
const mostShapes = 600

// These match console/src/picture/layout.ts.
const (
	labelSize, noteSize = 13, 11
	headerHeight        = 34
)

// The radii of boxes' corners.
const (
	squareCorner = 0
	nodeCorner   = 8
	groupCorner  = 12
)

type point struct{ X, Y float64 }

// scene is a laid-out graph.
type scene struct {
	Width, Height float64
	// Boxes has each subgraph before its nodes.
	Boxes []struct {
		X, Y, Width, Height float64
		Label, Note         string
		Terminal, Open      bool
	}
	Arrows []struct {
		// Curve is a first point, and then three for each cubic Bézier segment.
		Curve, Head []point
		Label       string
		LabelAt     point
		Conditional bool
	}
}

// colour is 0xRRGGBB.
type colour uint32

const (
	paper, ink, faintInk, line colour = 0xffffff, 0x1b1f2a, 0x5c6476, 0x8a92a6
	nodeFill, nodeEdge         colour = 0xeef0ff, 0x7c83e8
	groupFill, groupEdge       colour = 0xf7f8fa, 0xc9cedb
)

// canvas is what a format must be able to draw.
type canvas interface {
	box(at point, width, height, radius float64, fill, edge colour)
	curve(points []point, dashed bool)
	triangle(points []point)
	text(centre point, size float64, c colour, text string)
}

func (s *scene) paint(c canvas) {
	for _, b := range s.Boxes {
		at := point{b.X, b.Y}
		centre := point{b.X + b.Width/2, b.Y + b.Height/2}
		switch {
		case b.Open:
			c.box(at, b.Width, b.Height, groupCorner, groupFill, groupEdge)
			centre.Y = b.Y + headerHeight/2 + 4
		case b.Terminal:
			c.box(at, b.Width, b.Height, b.Height/2, groupFill, groupEdge)
		default:
			c.box(at, b.Width, b.Height, nodeCorner, nodeFill, nodeEdge)
		}
		if b.Note != "" {
			c.text(point{centre.X, centre.Y + 8}, noteSize, faintInk, b.Note)
			centre.Y -= 7
		}
		c.text(centre, labelSize, ink, b.Label)
	}
	for _, a := range s.Arrows {
		c.curve(a.Curve, a.Conditional)
		c.triangle(a.Head)
		if a.Label != "" {
			c.text(a.LabelAt, noteSize, faintInk, a.Label)
		}
	}
}

func countShapes(o *draw.Outline) int {
	count := len(o.Nodes) + len(o.Links)
	for _, node := range o.Nodes {
		if node.Inner != nil {
			count += countShapes(node.Inner)
		}
	}
	return count
}

// arrange lays a graph out with every subgraph open. measure gives the width of a text at a size.
func arrange(ctx context.Context, g *pb.GraphSpec, measure func(text string, size float64) float64) (*scene, error) {
	outline := draw.OutlineOf(g)
	if count := countShapes(outline); count > mostShapes {
		return nil, fmt.Errorf("the graph has %d nodes and edges, and a picture can have %d; "+
			"draw it as text or mermaid", count, mostShapes)
	}
	given, err := json.Marshal(outline)
	if err != nil {
		return nil, err
	}
	vm := goja.New()
	stopWatching := context.AfterFunc(ctx, func() { vm.Interrupt(ctx.Err()) })
	defer stopWatching()
	if err := vm.Set("outline", string(given)); err != nil {
		return nil, err
	}
	if err := vm.Set("measure", measure); err != nil {
		return nil, err
	}
	const layOut = ";JSON.stringify(picture.layOut(JSON.parse(outline), measure, () => true))"
	placed, err := vm.RunString(layoutScript + layOut)
	if err != nil {
		return nil, fmt.Errorf("laying the graph out: %w", err)
	}
	s := &scene{}
	return s, json.Unmarshal([]byte(placed.String()), s)
}

// faces holds the embedded font, by size.
type faces map[float64]font.Face

func loadFaces(scale float64) (faces, error) {
	parsed, err := opentype.Parse(goregular.TTF)
	all := faces{labelSize: nil, noteSize: nil}
	for size := range all {
		if err == nil {
			all[size], err = opentype.NewFace(parsed, &opentype.FaceOptions{Size: size * scale, DPI: 72})
		}
	}
	return all, err
}

func (f faces) width(text string, size float64) float64 {
	return float64(font.MeasureString(f[size], text)) / 64
}

// replaceMissing rewrites each character that the font lacks.
func (f faces) replaceMissing(text string, with func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if _, has := f[labelSize].GlyphAdvance(r); has {
			out.WriteRune(r)
		} else {
			out.WriteString(with(r))
		}
	}
	return out.String()
}

func codeOf(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }
