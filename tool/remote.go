package tool

import (
	"context"
	"errors"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/worker/taskctx"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Call starts a registered tool on its own pool, as a child of the running task. Its result is
// stored, so a caller that runs again gets it without the tool running again.
func Call(ctx context.Context, name string, args any) graph.Future[Result] {
	return graph.CallTool[Result](ctx, name, args)
}

// Lookup returns the specs of registered tools, or of all of them if there are no names. It needs
// the context of a running task.
func Lookup(ctx context.Context, names ...string) ([]Spec, error) {
	asker := taskctx.AskerOf(ctx)
	if asker == nil {
		return nil, errors.New("tool.Lookup needs the context of a running node or task")
	}
	reply, err := asker.Ask(ctx, &pb.Request{Kind: &pb.Request_ListTools{ListTools: &pb.ToolQuery{Names: names}}})
	var specs []Spec
	for _, s := range reply.GetTools().GetTools() {
		specs = append(specs, Spec{Name: s.GetName(), Description: s.GetDescription(), Schema: s.GetInputSchema()})
	}
	return specs, err
}
