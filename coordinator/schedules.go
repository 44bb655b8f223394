package coordinator

import (
	"context"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) CreateSchedule(
	ctx context.Context,
	request *pb.CreateScheduleRequest,
) (*pb.CreateScheduleResponse, error) {
	if err := a.requireUpgrade("schedules"); err != nil {
		return nil, err
	}
	schedule, err := a.schedules.Create(ctx, namespaceOf(request), request)
	return &pb.CreateScheduleResponse{Schedule: schedule}, err
}

func (a *api) UpdateSchedule(
	ctx context.Context,
	request *pb.UpdateScheduleRequest,
) (*pb.UpdateScheduleResponse, error) {
	schedule, err := a.schedules.Update(ctx, namespaceOf(request), request)
	return &pb.UpdateScheduleResponse{Schedule: schedule}, err
}

func (a *api) GetSchedule(ctx context.Context, request *pb.GetScheduleRequest) (*pb.GetScheduleResponse, error) {
	schedule, err := a.schedules.Get(ctx, namespaceOf(request), request.GetId())
	return &pb.GetScheduleResponse{Schedule: schedule}, err
}

func (a *api) ListSchedules(ctx context.Context, request *pb.ListSchedulesRequest) (*pb.ListSchedulesResponse, error) {
	return a.schedules.List(ctx, namespaceOf(request), request)
}

func (a *api) DeleteSchedule(
	ctx context.Context,
	request *pb.DeleteScheduleRequest,
) (*pb.DeleteScheduleResponse, error) {
	return &pb.DeleteScheduleResponse{}, a.schedules.Delete(ctx, namespaceOf(request), request)
}

// checkScheduledRun refuses now what each tick would find: an unknown graph, input that does not fit, or a bad webhook.
func (a *api) checkScheduledRun(ctx context.Context, namespace string, run *pb.RunRequest) error {
	if run.GetGraph() == "" {
		return fault.New(fault.InvalidArgument, "a schedule's run needs a graph")
	}
	wanted := &pb.GetGraphRequest{Namespace: namespace, Graph: run.GetGraph(), Version: run.GetVersion(), Unbuilt: true}
	found, err := a.GetGraph(ctx, wanted)
	if err != nil {
		return err
	}
	if len(run.GetInput()) > 0 && !found.GetSpec().GetFactory() {
		g, err := spec.Compile(found.GetSpec())
		if err == nil {
			_, err = validate.Input(g, run.GetInput())
		}
		if err != nil {
			return err
		}
	}
	return a.checkWebhook(ctx, namespace, run)
}
