package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// These bound a whole diagnosis, and the call to each other coordinator within it.
const (
	diagnoseWithin  = 5 * time.Second
	peerCheckWithin = time.Second
)

func (a *api) Diagnose(ctx context.Context, request *pb.DiagnoseRequest) (*pb.DiagnoseResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, diagnoseWithin)
	defer cancel()
	namespace := namespaceOf(request)
	nats := a.c.tickets.Load().Inspect(ctx)
	o := a.c.owner.Load()
	response := &pb.DiagnoseResponse{Checks: []*pb.Check{inspectLease(o), nats}}
	if o != nil {
		response.Pools = o.Fleet.Pools(namespace)
		if failure := o.Fleet.QueueFailure(namespace); failure != nil && a.c.tickets.Load().Connected() {
			response.Checks = append(response.Checks, missingQueues(failure))
		}
		response.Checks = append(response.Checks, o.Versions.Inspect(ctx, namespace)...)
		if request.GetWithThreads() {
			response.Checks = append(response.Checks, a.inspectStranded(ctx, namespace)...)
		}
		for _, peer := range o.Others() {
			response.Checks = append(response.Checks, a.inspectPeer(ctx, namespace, peer))
		}
	}
	response.Checks = append(response.Checks, a.inspectAuth(ctx, namespace)...)
	inspectStore := a.db.Store.Inspect
	if o != nil {
		inspectStore = o.Space.Inspect
	}
	response.Checks = append(response.Checks, inspectStore(ctx)...)
	return response, nil
}

func missingQueues(failure error) *pb.Check {
	return &pb.Check{
		Name:   "queues",
		Level:  pb.CheckLevel_CHECK_LEVEL_FAILED,
		Detail: fmt.Sprintf("tasks cannot reach workers (%v); check JetStream's limits and permissions", failure),
	}
}

// inspectLease takes nil for a coordinator that has no lease.
func inspectLease(o *owner.Owner) *pb.Check {
	check := &pb.Check{
		Name:   "coordinator",
		Level:  pb.CheckLevel_CHECK_LEVEL_FAILED,
		Detail: "it holds no lease, since it cannot write to the store",
	}
	if o == nil {
		return check
	}
	if trouble := o.Trouble(); trouble != nil {
		check.Detail = waits.Store(trouble).GetDetail()
	} else if o.Ready() {
		check.Level = pb.CheckLevel_CHECK_LEVEL_OK
		check.Detail = "it holds its lease"
	}
	return check
}

// inspectPeer makes a call that needs this coordinator's token, as the forwarded ones do.
func (a *api) inspectPeer(ctx context.Context, namespace string, peer *pb.Peer) *pb.Check {
	ctx, cancel := context.WithTimeout(ctx, peerCheckWithin)
	defer cancel()
	lasting, err := a.askPeer(ctx, peer, func(ctx context.Context, other pb.CoordinatorServiceClient) error {
		_, err := other.ListWorkers(ctx, &pb.ListWorkersRequest{Namespace: namespace})
		return err
	})
	check := &pb.Check{Name: "coordinator " + peer.GetAddress(), Level: pb.CheckLevel_CHECK_LEVEL_FAILED}
	cause := fault.Of(err).GetMessage()
	switch {
	case err == nil:
		check.Level = pb.CheckLevel_CHECK_LEVEL_OK
		check.Detail = "it can be reached"
	case lasting:
		check.Detail = cause
	default:
		check.Detail = fmt.Sprintf("it cannot be used (%s); if it is running, check its --advertise", cause)
	}
	return check
}
