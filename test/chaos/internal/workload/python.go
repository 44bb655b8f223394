package workload

import (
	_ "embed"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// PythonNodes is the source of the Python workers.
//
//go:embed nodes.py
var PythonNodes []byte

// PythonGraphs returns the graphs whose nodes the Python workers host by name.
func PythonGraphs() []*pb.GraphSpec {
	return []*pb.GraphSpec{
		hostedGraph(PythonFanOut,
			&pb.NodeSpec{Name: graph.Start, Edges: []string{"scatter", "flaky"}},
			&pb.NodeSpec{Name: "scatter", Destinations: []*pb.Destination{{Node: "item"}}},
			&pb.NodeSpec{Name: "item"},
			&pb.NodeSpec{
				Name:  "flaky",
				Edges: []string{"gather"},
				Retry: []*pb.RetryPolicy{{MaxAttempts: 3, InitialInterval: durationpb.New(20 * time.Millisecond)}},
			},
			&pb.NodeSpec{Name: "gather", Defer: true},
		),
		hostedGraph(PythonCalls,
			&pb.NodeSpec{Name: graph.Start, Edges: []string{"call", "ask"}},
			&pb.NodeSpec{Name: "call", Edges: []string{"delegate"}},
			&pb.NodeSpec{Name: "ask"},
			&pb.NodeSpec{Name: "delegate"},
		),
	}
}

func hostedGraph(name string, nodes ...*pb.NodeSpec) *pb.GraphSpec {
	for _, node := range nodes {
		node.HostedByName = node.GetName() != graph.Start
	}
	return &pb.GraphSpec{Name: name, Pool: "python", Nodes: nodes, Channels: []*pb.ChannelSpec{
		{Name: "seed"},
		{Name: "rounds", Reducer: pb.Reducer_REDUCER_SUM, Initial: []byte("0")},
		{Name: "trail", Reducer: pb.Reducer_REDUCER_APPEND, Initial: []byte("[]")},
	}}
}
