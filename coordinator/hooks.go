package coordinator

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) Host(stream grpc.BidiStreamingServer[pb.HostRequest, pb.HostResponse]) error {
	if _, err := a.c.current(stream.Context()); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	stopWatching := context.AfterFunc(a.stopping, func() { end(fault.Leaving()) })
	defer stopWatching()
	return a.c.hooks.Host(ctx, stream, func() (string, []*pb.Peer) {
		if o := a.c.owner.Load(); o != nil {
			return o.Members()
		}
		return "", nil
	})
}

func (a *api) UseStore(ctx context.Context, request *pb.UseStoreRequest) (*pb.UseStoreResponse, error) {
	o, err := a.c.current(ctx)
	if err != nil {
		return nil, err
	}
	reply := o.LookUp(ctx, namespaceOf(request), request.GetRequest())
	return &pb.UseStoreResponse{Reply: reply}, ctx.Err()
}

func (a *api) CallApi(request *pb.CallApiRequest, stream grpc.ServerStreamingServer[pb.CallApiResponse]) error {
	send := func(part *pb.HttpPart) error { return stream.Send(&pb.CallApiResponse{Part: part}) }
	return a.c.hooks.CallAPI(stream.Context(), namespaceOf(request), request.GetRequest(), send)
}

func (a *api) GetProject(ctx context.Context, request *pb.GetProjectRequest) (*pb.GetProjectResponse, error) {
	settings, err := a.c.hooks.Projects.Of(ctx, namespaceOf(request))
	if err != nil {
		return nil, err
	}
	workers := map[string]bool{}
	for _, offer := range a.c.hooks.Offers(namespaceOf(request)) {
		if settings.Authenticates(offer) {
			workers[offer.GetWorkerId()] = true
		}
	}
	shown := proto.CloneOf(settings.Project)
	for name := range shown.GetWebhooks().GetHeaders() {
		shown.Webhooks.Headers[name] = ""
	}
	return &pb.GetProjectResponse{Project: shown, AuthWorkers: uint32(len(workers))}, nil
}

// ResetProject returns once every coordinator goes by the new settings.
func (a *api) ResetProject(ctx context.Context, request *pb.ResetProjectRequest) (*pb.ResetProjectResponse, error) {
	namespace := namespaceOf(request)
	offers := a.c.hooks.Offers(namespace)
	if err := a.c.hooks.Projects.Reset(ctx, namespace, request.GetTurnOffAuth(), offers); err != nil {
		return nil, err
	}
	rpc.Sleep(ctx, project.FreshFor)
	return &pb.ResetProjectResponse{}, nil
}

// inspectAuth gives no check for a namespace without auth.
func (a *api) inspectAuth(ctx context.Context, namespace string) []*pb.Check {
	// The store's own check reports a failure.
	found, _ := a.GetProject(ctx, &pb.GetProjectRequest{Namespace: namespace})
	if !found.GetProject().GetAuth() {
		return nil
	}
	check := &pb.Check{
		Name:   "auth",
		Level:  pb.CheckLevel_CHECK_LEVEL_OK,
		Detail: "the project's auth guards the HTTP API",
	}
	if found.GetAuthWorkers() == 0 {
		check.Level = pb.CheckLevel_CHECK_LEVEL_FAILED
		check.Detail = "the namespace is guarded and no worker has its auth, so users get 503; " +
			"start one, or run `stepmesh project reset --turn-off-auth`"
	}
	return []*pb.Check{check}
}
