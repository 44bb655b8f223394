package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/draw"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// outline answers a GetGraphRequest with what `stepmesh draw` would picture.
func (b *bridge) outline(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	request := &pb.GetGraphRequest{}
	if err := read(r, request); err != nil {
		return err
	}
	found, err := b.api.GetGraph(ctx, request)
	if err == nil {
		_ = json.NewEncoder(w).Encode(draw.OutlineOf(found.GetSpec())) // the caller has gone
	}
	return err
}

// schemas answers a GetGraphRequest with the JSON Schemas that a worker has for the graph, or with `{}` if none can
// describe it. A Python worker knows more of them than a spec holds, such as those of Pydantic models.
func (b *bridge) schemas(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	request := &pb.GetGraphRequest{}
	if err := read(r, request); err != nil {
		return err
	}
	// The hook checks no token, so it is asked only about the namespace that this call has let through.
	request.Namespace = cmp.Or(request.GetNamespace(), "default")
	request.Unbuilt = true
	if _, err := b.api.GetGraph(ctx, request); err != nil {
		return err
	}
	description := []byte("{}")
	if b.hooks.CanDescribe(request.GetNamespace(), request.GetGraph()) {
		question := &pb.Describe{Graph: request.GetGraph(), Aspect: pb.Describe_ASPECT_SCHEMAS}
		result, err := b.hooks.Describe(ctx, request.GetNamespace(), question)
		if err != nil {
			return err
		}
		description = result.GetDescription()
	}
	_, _ = w.Write(description) // the caller has gone
	return nil
}

// startAssistant is StartRun for a request whose graph is an assistant's id. It lays the run's context over the
// assistant's settings, as the HTTP API does.
func (b *bridge) startAssistant(
	ctx context.Context, request *pb.StartRunRequest, _ ...grpc.CallOption,
) (*pb.StartRunResponse, error) {
	namespace := request.GetNamespace()
	run := request.GetRun()
	found, err := b.api.GetAssistant(ctx, &pb.GetAssistantRequest{Namespace: namespace, Id: run.GetGraph()})
	if err != nil {
		return nil, err
	}
	assistant := found.GetAssistant()
	wanted := &pb.GetGraphRequest{Namespace: namespace, Graph: assistant.GetGraph(), Unbuilt: true}
	graph, err := b.api.GetGraph(ctx, wanted)
	if err != nil {
		return nil, err
	}
	settings := agentserver.Settings{Assistant: assistant, Graph: graph.GetSpec()}
	if len(run.GetContext()) > 0 {
		settings.Context, err = jsontext.Clean(run.GetContext())
		if err != nil || !jsontext.IsObject(settings.Context) {
			return nil, fault.New(fault.InvalidArgument, "with an assistant, the context must be a JSON object")
		}
	}
	if err := settings.Apply(run); err != nil {
		return nil, err
	}
	run.Graph = assistant.GetGraph()
	run.ThreadMetadata = agentserver.IdentityOf(assistant)
	run.Note = agentserver.DictOf(map[string]any{"assistant_id": assistant.GetId()})
	return b.api.StartRun(ctx, request)
}
