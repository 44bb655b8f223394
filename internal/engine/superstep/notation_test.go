package superstep_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// parseGraph reads lines of these forms. Naming a node defines it.
//
//	channel NAME [REDUCER] [LIFETIME] [=INITIAL]
//	input CHANNEL...
//	edge FROM -> TO...
//	join FROM... -> TO
//	node NAME..., defer NAME..., hidden NAME...
func parseGraph(t *testing.T, text string) *spec.Graph {
	t.Helper()
	s := &pb.GraphSpec{Name: "g"}
	node := func(name string) *pb.NodeSpec {
		if i := slices.IndexFunc(s.Nodes, func(n *pb.NodeSpec) bool { return n.Name == name }); i >= 0 {
			return s.Nodes[i]
		}
		n := &pb.NodeSpec{Name: name}
		if name != spec.End {
			s.Nodes = append(s.Nodes, n)
		}
		return n
	}
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		verb := words[0]
		names := slices.DeleteFunc(words[1:], func(word string) bool { return word == "->" })
		switch verb {
		case "channel":
			s.Channels = append(s.Channels, parseChannel(t, names))
			continue
		case "input":
			s.Input = &pb.Selection{Channels: names}
			continue
		case "edge":
			node(names[0]).Edges = append(node(names[0]).Edges, names[1:]...)
		case "join":
			s.Joins = append(s.Joins, &pb.JoinSpec{Sources: names[:len(names)-1], Target: names[len(names)-1]})
		case "node", "defer", "hidden":
		default:
			t.Fatalf("cannot read %q", line)
		}
		for _, name := range names {
			n := node(name)
			n.Defer = n.Defer || verb == "defer"
			n.Hidden = n.Hidden || verb == "hidden"
		}
	}
	g, err := spec.Compile(s)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func parseChannel(t *testing.T, words []string) *pb.ChannelSpec {
	t.Helper()
	channel := &pb.ChannelSpec{Name: words[0]}
	for _, word := range words[1:] {
		if initial, found := strings.CutPrefix(word, "="); found {
			channel.Initial = []byte(initial)
		} else if reducer, found := pb.Reducer_value["REDUCER_"+strings.ToUpper(word)]; found {
			channel.Reducer = pb.Reducer(reducer)
		} else if lifetime, found := pb.Lifetime_value["LIFETIME_"+strings.ToUpper(word)]; found {
			channel.Lifetime = pb.Lifetime(lifetime)
		} else {
			t.Fatalf("cannot read %q in channel %s", word, words[0])
		}
	}
	return channel
}

// parseResults reads lines of these forms. A TASK is a node, with #N for the task of a Send.
//
//	TASK writes CHANNEL JSON
//	TASK goto NODE...
//	TASK sends NODE JSON
//	TASK finishes
//	worker reduces CHANNEL JSON
func parseResults(t *testing.T, text string) (byTask map[string]*superstep.Result, reduced superstep.Values) {
	t.Helper()
	byTask = map[string]*superstep.Result{}
	reduced = superstep.Values{}
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		result := cmp.Or(byTask[words[0]], &superstep.Result{})
		byTask[words[0]] = result
		switch words[1] {
		case "writes":
			result.Writes = append(result.Writes, reduce.Write{
				Channel: words[2],
				Value:   value.New([]byte(words[3])),
				Node:    words[0],
			})
		case "goto":
			result.Goto = append(result.Goto, words[2:]...)
		case "sends":
			result.Sends = append(result.Sends, superstep.NewSend(words[2], []byte(words[3])))
		case "reduces":
			reduced[words[2]] = value.New([]byte(words[3]))
		case "finishes":
		default:
			t.Fatalf("cannot read %q", line)
		}
	}
	return byTask, reduced
}
