package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) Diagnose(ctx context.Context, request *pb.DiagnoseRequest) (*pb.DiagnoseResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	own := &pb.Check{Name: "coordinator", Level: pb.CheckLevel_CHECK_LEVEL_FAILED, Detail: "it holds no lease, since it cannot write to the store"}
	response := &pb.DiagnoseResponse{Checks: []*pb.Check{own, a.c.tickets.Load().Inspect(ctx)}}
	if o := a.c.owner.Load(); o != nil {
		response.Pools = o.Pools(namespaceOf(request))
		if trouble := o.Trouble(); trouble != nil {
			own.Detail = waits.Store(trouble).GetDetail()
		} else if o.Ready() {
			own.Level, own.Detail = pb.CheckLevel_CHECK_LEVEL_OK, "it holds its lease"
		}
		response.Checks = append(response.Checks, a.inspectPeers(ctx, namespaceOf(request), o.Others())...)
	}
	response.Checks = append(response.Checks, a.inspectAuth(ctx, namespaceOf(request))...)
	response.Checks = append(response.Checks, a.db.Store.Inspect(ctx)...)
	return response, nil
}

// inspectPeers makes a call that needs this coordinator's token, as the forwarded ones do.
func (a *api) inspectPeers(ctx context.Context, namespace string, others []*pb.Peer) []*pb.Check {
	var checks []*pb.Check
	for _, peer := range others {
		check := &pb.Check{Name: "coordinator " + peer.GetAddress(), Level: pb.CheckLevel_CHECK_LEVEL_OK, Detail: "it can be reached"}
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		lasting, err := a.askPeer(attempt, peer, func(ctx context.Context, other pb.CoordinatorServiceClient) error {
			_, err := other.ListWorkers(ctx, &pb.ListWorkersRequest{Namespace: namespace})
			return err
		})
		if cancel(); err != nil {
			if check.Level, check.Detail = pb.CheckLevel_CHECK_LEVEL_FAILED, fault.Of(err).GetMessage(); !lasting {
				check.Detail = fmt.Sprintf("it cannot be used (%s); if it is running, check its --advertise", check.GetDetail())
			}
		}
		checks = append(checks, check)
	}
	return checks
}
