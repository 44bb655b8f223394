package owner

import (
	"context"
	"errors"

	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ApplyRetention brings a thread under the coordinator's defaults, for the sweeper.
func (t *table) ApplyRetention(ctx context.Context, address records.Address) error {
	err := do(ctx, t, urgentlyTo(address), (*thread.State).ApplyRetention)
	if _, moved := errors.AsType[*thread.Moved](err); moved {
		return nil // its owner has the same defaults
	}
	return err
}

// GiveWay has a thread free what it would free later.
func (t *table) GiveWay(ctx context.Context, address records.Address) (pruneAt int64, err error) {
	return get(ctx, t, urgentlyTo(address), (*thread.State).GiveWay)
}

// targetOfPut lets a request through a full store if it only trims a thread that exists, or sets its retention.
func (o *Owner) targetOfPut(ctx context.Context, address records.Address, request *pb.PutThreadRequest) target {
	if request.GetTrim() {
		return urgentlyTo(address)
	}
	if request.GetRetention() == nil || len(request.GetMetadata()) > len("{}") || request.GetCreateOnly() {
		return to(address)
	}
	record, _ := o.options.DB.Thread(address).Info(ctx) // if that fails, so does the thread's own read
	return target{address: address, urgent: record != nil}
}
