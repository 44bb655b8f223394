package validate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Input splits a graph's input into writes, and checks those that the graph takes.
func Input(g *spec.Graph, input []byte) ([]reduce.Write, error) {
	selection := g.Spec.GetInput()
	if selection.GetBare() {
		input = jsontext.Object(jsontext.Member{Key: selection.GetChannels()[0], Value: input})
	} else if input[0] != '{' {
		return nil, fault.New(fault.InvalidArgument,
			"the input of graph %q must be a JSON object keyed by channel, not %s", g.Name, jsontext.Kind(input[0]))
	}
	writes := Split(input, spec.Start, "")
	return writes, checkWrites(g, selection, writes)
}

// Writes is [Split] for an object from a client, each of whose writes must suit the graph.
func Writes(g *spec.Graph, object []byte, writer, seed string) ([]reduce.Write, error) {
	writes := Split(object, writer, seed)
	return writes, checkWrites(g, nil, writes)
}

// checkWrites checks those of the writes that are in a selection, or all if that is nil.
func checkWrites(g *spec.Graph, selection *pb.Selection, writes []reduce.Write) error {
	for _, w := range writes {
		if !spec.Selects(selection, w.Channel) {
			continue
		}
		if err := g.CheckWrite(w.Channel, w.Value.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// Split makes a write of each member of an object. The ids of new messages come from seed.
func Split(object []byte, writer, seed string) []reduce.Write {
	var writes []reduce.Write
	for i, m := range jsontext.Members(object) {
		writes = append(writes, reduce.Write{
			Channel: fault.Text(m.Key),
			Value:   value.New(m.Value),
			Node:    writer,
			Seed:    reduce.Seed(seed, i),
		})
	}
	return writes
}

// Breakpoints checks that a run's own breakpoints name nodes of its graph.
func Breakpoints(g *spec.Graph, request *pb.RunRequest) error {
	for _, name := range slices.Concat(request.GetInterruptBefore(), request.GetInterruptAfter()) {
		if name != spec.Everywhere && g.Runnable(name) == nil {
			return fault.New(fault.InvalidArgument,
				"a breakpoint names unknown node %.300q; graph %q has %s", name, g.Name, g.NodeNames())
		}
	}
	return nil
}

// Checkpoint refuses one that passes a limit.
func Checkpoint(g *spec.Graph, c *superstep.Checkpoint, allowed *limits.Limits) error {
	if len(c.Sends) > allowed.MaxFanOut {
		return fault.New(fault.LimitExceeded,
			"a superstep of graph %q has %d Sends, over the limit of %d; send batches instead",
			g.Name, len(c.Sends), allowed.MaxFanOut)
	}
	state, sends := SizeOf(c)
	if sends > allowed.MaxBytes {
		// The Sends of different tasks may share much that none of them knew of.
		sends = (&pb.Update{Sends: superstep.WireSends(c.Sends)}).SizeVT()
	}
	if sends > allowed.MaxBytes {
		what := fmt.Sprintf("the total of a superstep's Sends in graph %q", g.Name)
		return fault.TooLarge(what, sends, allowed.MaxBytes)
	}
	if state > allowed.MaxBytes {
		largest := largestChannel(c.Values)
		what := fmt.Sprintf("the state of graph %q, in which channel %q is the largest,", g.Name, largest)
		return fault.TooLarge(what, state, allowed.MaxBytes).InChannel(largest)
	}
	return nil
}

func largestChannel(values superstep.Values) string {
	return slices.MaxFunc(slices.Sorted(maps.Keys(values)), func(a, b string) int {
		return cmp.Compare(values[a].Len(), values[b].Len())
	})
}

// SizeOf gives the bytes of a checkpoint's values, and of what its Sends' arguments add to memory.
func SizeOf(c *superstep.Checkpoint) (state, sends int) {
	for _, v := range c.Values {
		state += v.Len()
	}
	for _, send := range c.Sends {
		sends += send.Added
	}
	return state, sends
}
