package picture

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"

	"golang.org/x/image/font"
	"golang.org/x/image/math/fixed"
	"golang.org/x/image/vector"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// density is how many pixels a PNG has for each unit of a scene.
	density    = 2
	mostPixels = 1 << 26
)

// PNG pictures a graph, with its subgraphs open. A character that the embedded font lacks is shown
// by its code.
func PNG(ctx context.Context, g *pb.GraphSpec) ([]byte, error) {
	f, err := loadFaces(density)
	if err != nil {
		return nil, err
	}
	s, err := arrange(ctx, g, func(text string, size float64) float64 {
		return f.width(f.replaceMissing(text, codeOf), size) / density
	})
	if err != nil {
		return nil, err
	}
	width := int(s.Width * density)
	height := int(s.Height * density)
	if width*height > mostPixels {
		return nil, fmt.Errorf("the picture would be %d by %d pixels; draw it as svg", width, height)
	}
	c := &pixelCanvas{image.NewRGBA(image.Rect(0, 0, width, height)), f}
	c.box(point{}, s.Width, s.Height, squareCorner, paper, paper)
	s.paint(c)
	var out bytes.Buffer
	err = png.Encode(&out, c.pixels)
	return out.Bytes(), err
}

type pixelCanvas struct {
	pixels *image.RGBA
	faces  faces
}

func (c colour) paint() image.Image {
	return image.NewUniform(color.RGBA{uint8(c >> 16), uint8(c >> 8), uint8(c), 0xff})
}

func (c *pixelCanvas) polygon(fill colour, corners ...point) {
	var bounds image.Rectangle
	for _, p := range corners {
		x := int(p.X * density)
		y := int(p.Y * density)
		bounds = bounds.Union(image.Rect(x-1, y-1, x+1, y+1))
	}
	bounds = bounds.Intersect(c.pixels.Bounds())
	shape := vector.NewRasterizer(bounds.Dx(), bounds.Dy())
	trace := shape.MoveTo
	for _, p := range corners {
		trace(float32(p.X*density)-float32(bounds.Min.X), float32(p.Y*density)-float32(bounds.Min.Y))
		trace = shape.LineTo
	}
	shape.ClosePath()
	shape.Draw(c.pixels, bounds, fill.paint(), image.Point{})
}

func (c *pixelCanvas) box(at point, width, height, radius float64, fill, edge colour) {
	left := at.X + radius
	top := at.Y + radius
	right := at.X + width - radius
	bottom := at.Y + height - radius
	rounded := func(reach float64) (corners []point) {
		for quarter, centre := range []point{{right, bottom}, {left, bottom}, {left, top}, {right, top}} {
			for eighth := range 9 {
				sin, cos := math.Sincos((float64(quarter) + float64(eighth)/8) * math.Pi / 2)
				corners = append(corners, point{centre.X + reach*cos, centre.Y + reach*sin})
			}
		}
		return corners
	}
	c.polygon(edge, rounded(radius+0.5)...)
	c.polygon(fill, rounded(max(0, radius-0.5))...)
}

func between(a, b point, t float64) point { return point{a.X + (b.X-a.X)*t, a.Y + (b.Y-a.Y)*t} }

// onCurve finds the point at t, from 0 to 1, on the cubic Bézier segment of p's first four points.
func onCurve(p []point, t float64) point {
	first := between(p[0], p[1], t)
	middle := between(p[1], p[2], t)
	last := between(p[2], p[3], t)
	return between(between(first, middle, t), between(middle, last, t), t)
}

// curve draws short straight pieces, which overlap so that no gap shows.
func (c *pixelCanvas) curve(points []point, dashed bool) {
	const halfWidth, dash = 0.6, 4
	from := points[0]
	travelled := 0.0
	for p := points; len(p) >= 4; p = p[3:] {
		pieces := math.Ceil(math.Hypot(p[3].X-p[0].X, p[3].Y-p[0].Y)) + 4
		for i := 1.0; i <= pieces; i++ {
			to := onCurve(p, i/pieces)
			length := math.Hypot(to.X-from.X, to.Y-from.Y)
			travelled += length
			if length > 0 && (!dashed || math.Mod(travelled, 2*dash) < dash) {
				x := (from.Y - to.Y) / length * halfWidth
				y := (to.X - from.X) / length * halfWidth
				back := between(to, from, 1+halfWidth/length)
				c.polygon(line,
					point{back.X + x, back.Y + y}, point{to.X + x, to.Y + y},
					point{to.X - x, to.Y - y}, point{back.X - x, back.Y - y})
			}
			from = to
		}
	}
}

func (c *pixelCanvas) triangle(points []point) { c.polygon(line, points...) }

func (c *pixelCanvas) text(centre point, size float64, fill colour, text string) {
	text = c.faces.replaceMissing(text, codeOf)
	start := fixed.P(int(centre.X*density-c.faces.width(text, size)/2), int(baseline(centre, size)*density))
	(&font.Drawer{Dst: c.pixels, Src: fill.paint(), Face: c.faces[size], Dot: start}).DrawString(text)
}
