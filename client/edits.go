package client

import (
	"context"
	"crypto/rand"

	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The names that Edit.AsNode takes, besides a node's and graph.End.
const (
	// AsInput saves the values as input, which the next run starts by writing.
	AsInput = "__input__"
	// AsCopy, with no values, forks a checkpoint as it is.
	AsCopy = "__copy__"
)

// Edit is a change to a thread's state.
type Edit struct {
	// Values takes the same forms as Request.Input, and goes through the reducers.
	Values any
	// AsNode is the node whose edges and routers then fire. The default is the one that ran
	// last. graph.End, with no Values, closes the pending superstep. See also AsInput and AsCopy.
	AsNode string
	// Goto adds tasks to those that the node's edges and routers start.
	Goto graph.Next
	// Beside holds further updates, as if their nodes had run in the same superstep. With any, the
	// edit and each of them must name a node.
	Beside []NodeUpdate
	// Checkpoint forks from an earlier checkpoint, or names a nested graph.
	Checkpoint *pb.CheckpointRef
	// Graph is needed only on a thread that has not run.
	Graph string
	// Version moves the thread to that version of its graph, if it fits.
	Version string
	// IfUnchanged and Decider are as in [Request].
	IfUnchanged, Decider string
}

// NodeUpdate is one node's part in an edit. Its fields are as in [Edit].
type NodeUpdate struct {
	Values any
	AsNode string
	Goto   graph.Next
}

// UpdateState saves an edit as a new checkpoint. No node runs until the thread is continued.
func (c *Client) UpdateState(ctx context.Context, thread string, edit Edit) (*pb.CheckpointRef, error) {
	var e encoder
	request := &pb.UpdateStateRequest{
		Namespace: c.config.Namespace, ThreadId: thread, Graph: edit.Graph, Values: e.writes("the update", edit.Values),
		AsNode: edit.AsNode, Checkpoint: edit.Checkpoint, IdempotencyKey: rand.Text(), Version: edit.Version,
		IfUnchanged: edit.IfUnchanged, Decider: deciderNamed(edit.Decider),
	}
	request.Goto, request.Sends = e.targets(edit.Goto)
	for _, update := range edit.Beside {
		encoded := &pb.NodeUpdate{AsNode: update.AsNode, Values: e.writes("the update", update.Values)}
		encoded.Goto, encoded.Sends = e.targets(update.Goto)
		request.Beside = append(request.Beside, encoded)
	}
	if e.err != nil {
		return nil, e.err
	}
	response, err := call(ctx, c, c.api.UpdateState, request)
	return response.GetCheckpoint(), err
}
