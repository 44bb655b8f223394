package langchain_test

import (
	"testing"

	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestWritesKeepToTheOutputSchema(t *testing.T) {
	output := &pb.Selection{Channels: []string{"a", "b"}}
	tagged := langchain.DialectOf(&pb.GraphSpec{TaggedValues: true, Output: output})
	plain := langchain.DialectOf(&pb.GraphSpec{Output: output})
	for writes, want := range map[string]string{
		`null`:                      `null`,
		`{"x":1}`:                   `null`,
		`{"a":1,"x":2}`:             `{"a":1}`,
		`[{"x":1},{"x":2}]`:         `null`,
		`[{"a":1},{"x":1},{"x":2}]`: `{"a":1}`,
		`[{"a":1},{"x":1},{"a":2}]`: `[{"a":1},{"a":2}]`,
	} {
		if got := string(tagged.OutputWrites([]byte(writes))); got != want {
			t.Errorf("%s is shown as %s, want %s", writes, got, want)
		}
		if got := string(plain.OutputWrites([]byte(writes))); got != writes {
			t.Errorf("a graph without tagged values shows %s as %s", writes, got)
		}
	}
}
