package coordinator

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) CreateAssistant(
	ctx context.Context, request *pb.CreateAssistantRequest,
) (*pb.CreateAssistantResponse, error) {
	assistant, err := a.graphs.CreateAssistant(ctx, namespaceOf(request), request.GetAssistant())
	return &pb.CreateAssistantResponse{Assistant: assistant}, err
}

func (a *api) UpdateAssistant(
	ctx context.Context, request *pb.UpdateAssistantRequest,
) (*pb.UpdateAssistantResponse, error) {
	filter, err := metafilter.Parse(request.GetFilter())
	if err != nil {
		return nil, err
	}
	assistant, err := a.graphs.UpdateAssistant(ctx, namespaceOf(request), request.GetAssistant(), filter)
	return &pb.UpdateAssistantResponse{Assistant: assistant}, err
}

func (a *api) GetAssistant(ctx context.Context, request *pb.GetAssistantRequest) (*pb.GetAssistantResponse, error) {
	assistant, err := a.graphs.Assistant(ctx, namespaceOf(request), request.GetId())
	return &pb.GetAssistantResponse{Assistant: assistant}, err
}

func (a *api) ListAssistants(
	ctx context.Context, request *pb.ListAssistantsRequest,
) (*pb.ListAssistantsResponse, error) {
	return a.graphs.Assistants(ctx, namespaceOf(request), request)
}

func (a *api) DeleteAssistant(
	ctx context.Context, request *pb.DeleteAssistantRequest,
) (*pb.DeleteAssistantResponse, error) {
	filter, err := metafilter.Parse(request.GetFilter())
	if err != nil {
		return nil, err
	}
	return &pb.DeleteAssistantResponse{}, a.graphs.DeleteAssistant(ctx, namespaceOf(request), request.GetId(), filter)
}
