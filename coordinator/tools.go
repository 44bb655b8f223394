package coordinator

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) RegisterTools(ctx context.Context, request *pb.RegisterToolsRequest) (*pb.RegisterToolsResponse, error) {
	return &pb.RegisterToolsResponse{}, a.graphs.RegisterTools(ctx, namespaceOf(request), request.GetTools())
}

func (a *api) DeleteTool(ctx context.Context, request *pb.DeleteToolRequest) (*pb.DeleteToolResponse, error) {
	return &pb.DeleteToolResponse{}, a.graphs.DeleteTool(ctx, namespaceOf(request), request.GetName())
}

func (a *api) ListTools(ctx context.Context, request *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	tools, err := a.graphs.Tools(ctx, namespaceOf(request), request.GetQuery().GetNames()...)
	response := &pb.ListToolsResponse{Tools: tools}
	if o := a.c.owner.Load(); o != nil {
		response.Workers = o.Fleet.ToolWorkers(namespaceOf(request), tools)
	}
	return response, err
}

func (a *api) CallTool(ctx context.Context, request *pb.CallToolRequest) (*pb.CallToolResponse, error) {
	graph, err := a.graphs.ToolGraph(ctx, namespaceOf(request), request.GetName())
	if err != nil {
		return nil, err
	}
	run := &pb.RunRequest{Graph: graph, Input: request.GetArguments(), IdempotencyKey: request.GetIdempotencyKey()}
	if text := string(run.GetInput()); text == "" || text == "null" {
		run.Input = []byte("{}")
	}
	ended, err := a.Invoke(ctx, &pb.InvokeRequest{
		Namespace:          request.GetNamespace(),
		Run:                run,
		CancelOnDisconnect: request.GetIdempotencyKey() == "",
	})
	switch {
	case err != nil:
		return nil, err
	case ended.GetRun().GetStatus() == pb.RunStatus_RUN_STATUS_PAUSED:
		return nil, fault.New(fault.NodeFailed,
			"tool %q asked a question, which only a thread's run can answer", request.GetName())
	case ended.GetRun().GetError().GetCode() == fault.Unavailable:
		// From a call, that code means that the mesh is away, and that it is safe to call again.
		return nil, fault.New(fault.NodeFailed, "%s", ended.GetRun().GetError().GetMessage())
	}
	return &pb.CallToolResponse{Result: ended.GetOutput()}, fault.From(ended.GetRun().GetError())
}
