package draw_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cockroachdb/datadriven"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/stepmesh/stepmesh/internal/draw"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// TestDrawings runs the scripts in testdata: `text` draws the spec below it, and `mermaid` draws
// the same spec. Pass -rewrite to regenerate them.
func TestDrawings(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &pb.GraphSpec{}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "mermaid" {
				return draw.Mermaid(s)
			}
			if err := prototext.Unmarshal([]byte(d.Input), s); err != nil {
				d.Fatalf(t, "%v", err)
			}
			return draw.Text(s)
		})
	})
}

const label = `"([\pL\p{Nd} (),?._-]|#\d+;)+"`

var mermaidLine = regexp.MustCompile(`^  (n\d\[` + label + `\]|n\d\(\[` + label +
	`\]\)|n\d (-->|-\.->\|` + label + `\|) n\d)$`)

// FuzzNames checks that no name can add a line to a drawing, or syntax to a flowchart.
func FuzzNames(f *testing.F) {
	for _, name := range []string{
		"end", `a"]; click n1`, "two\nlines", "<b>`x`</b>", "#35;", "%%{init}%%", "节点", "\u202e", "_",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" || name == spec.Start || name == spec.End || !utf8.ValidString(name) {
			return
		}
		s := &pb.GraphSpec{Nodes: []*pb.NodeSpec{
			{Name: spec.Start, Destinations: []*pb.Destination{{Node: name, Label: name}}}, {Name: name, Pool: name},
		}}
		if text := draw.Text(s); strings.Count(text, "\n") != 4 {
			t.Errorf("the text is\n%s", text)
		}
		lines := strings.Split(strings.TrimSuffix(draw.Mermaid(s), "\n"), "\n")[1:]
		for _, line := range lines {
			if len(lines) != 5 || !mermaidLine.MatchString(line) {
				t.Errorf("one of %d lines is %q", len(lines), line)
			}
		}
	})
}
