// Worker is the program in the Go template's image. Each node of its graph records the release that ran it.
package main

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// release is set by the linker, so that each release is another binary with the same graph.
var release string

type state struct {
	Ask      bool     `json:"ask"`
	Releases []string `json:"releases"`
}

func stamp(_ context.Context, s *state) (graph.Update, error) {
	// Long enough that a rollout finds runs in mid-flight.
	time.Sleep(500 * time.Millisecond)
	return graph.Update{graph.Set(&s.Releases, append(s.Releases, release))}, nil
}

func approve(ctx context.Context, s *state) (graph.Update, error) {
	if s.Ask {
		if _, err := graph.Interrupt[bool](ctx, "Go on?"); err != nil {
			return nil, err
		}
	}
	return stamp(ctx, s)
}

// hog fills half as much again as the template's memory limit.
func hog() {
	debug.SetMemoryLimit(2 << 30)
	runtime.KeepAlive(bytes.Repeat([]byte{1}, 3<<29))
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "hog" {
		hog()
		return
	}
	b := graph.New[state]("stamp")
	b.Node("first", stamp)
	b.Node("approve", approve)
	b.Node("last", stamp)
	b.Edge(graph.Start, "first", "approve", "last", graph.End)
	nodeworker.Main(b.MustCompile())
}
