package picture_test

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/draw/picture"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const markup = `</text><script>"节点"&amp;`

// tangled has a loop, a node that leads to itself, a subgraph, and names that need care.
var tangled = &pb.GraphSpec{Name: markup, Nodes: []*pb.NodeSpec{
	{Name: spec.Start, Edges: []string{markup, "__proto__"}},
	{Name: markup, Pool: "gpu", Edges: []string{"inner"}},
	{
		Name:         "__proto__",
		Destinations: []*pb.Destination{{Node: "__proto__", Label: "again"}, {Node: spec.End, Label: "<done>"}},
	},
	{
		Name:         "inner",
		Destinations: []*pb.Destination{{Node: markup}, {Node: spec.End}},
		Subgraph: &pb.GraphSpec{Nodes: []*pb.NodeSpec{
			{Name: spec.Start, Edges: []string{"two\nlines"}}, {Name: "two\nlines"},
		}},
	},
}}

type svgBox struct {
	X      float64 `xml:"x,attr"`
	Y      float64 `xml:"y,attr"`
	Width  float64 `xml:"width,attr"`
	Height float64 `xml:"height,attr"`
}

func (b svgBox) bounds() image.Rectangle {
	return image.Rect(int(b.X), int(b.Y), int(b.X+b.Width), int(b.Y+b.Height))
}

func TestSVG(t *testing.T) {
	text, err := picture.SVG(t.Context(), tangled)
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Title string     `xml:"title"`
		Texts []string   `xml:"text"`
		Boxes []svgBox   `xml:"rect"`
		Heads []struct{} `xml:"polygon"`
	}
	if err := xml.Unmarshal(text, &svg); err != nil {
		t.Fatal(err)
	}
	want := []string{
		`"two\nlines"`,
		markup,
		"<done>",
		"__proto__",
		"again",
		"end",
		"end",
		"inner",
		"pool gpu",
		"start",
		"start",
	}
	slices.Sort(svg.Texts)
	if svg.Title != markup || !slices.Equal(svg.Texts, want) ||
		len(svg.Heads) != 9 || bytes.Contains(text, []byte("NaN")) {
		t.Fatalf("the picture is\n%s", text)
	}
	nested := 0
	for i, box := range svg.Boxes[1:] {
		if !box.bounds().In(svg.Boxes[0].bounds()) {
			t.Errorf("%v is off the page", box)
		}
		for _, earlier := range svg.Boxes[1 : i+1] {
			if box.bounds().In(earlier.bounds()) {
				nested++
			} else if box.bounds().Overlaps(earlier.bounds()) {
				t.Errorf("%v overlaps %v", box, earlier)
			}
		}
	}
	if nested != 3 {
		t.Errorf("%d boxes are inside another, and the subgraph has 3", nested)
	}
}

func TestPNG(t *testing.T) {
	encoded, err := picture.PNG(t.Context(), tangled)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(encoded))
	if err != nil {
		t.Fatal(err)
	}
	pixels := map[color.Color]int{}
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			pixels[picture.At(x, y)]++
		}
	}
	for what, c := range map[string]color.RGBA{
		"paper":  {0xff, 0xff, 0xff, 0xff},
		"nodes":  {0xee, 0xf0, 0xff, 0xff},
		"arrows": {0x8a, 0x92, 0xa6, 0xff},
		"text":   {0x1b, 0x1f, 0x2a, 0xff},
	} {
		if pixels[c] < 500 {
			t.Errorf("only %d pixels show %s", pixels[c], what)
		}
	}
}

func TestPicturesAreBounded(t *testing.T) {
	huge := &pb.GraphSpec{}
	for i := range 400 {
		huge.Nodes = append(huge.Nodes, &pb.NodeSpec{Name: fmt.Sprint(i)})
	}
	if _, err := picture.SVG(t.Context(), huge); err == nil || !strings.Contains(err.Error(), "801 nodes and edges") {
		t.Errorf("a huge graph gave %v", err)
	}
	huge.Nodes = huge.GetNodes()[:250]
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := picture.PNG(ctx, huge); err == nil || !strings.Contains(err.Error(), "canceled") {
		t.Errorf("a cancelled layout gave %v", err)
	}
}
