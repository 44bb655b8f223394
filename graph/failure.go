package graph

import (
	"errors"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// failure is the result of a task that ended with err.
func (x *execution) failure(err error) *pb.TaskResult {
	failure := &pb.Failure{Error: describeError(err)}
	if misfit, isMisfit := errors.AsType[*eventMisfitError](err); isMisfit {
		failure.RefusedEvent = misfit.callKey
	}
	if !failure.GetError().GetPermanent() {
		failure.RetryPolicy = x.policyCovering(err)
	}
	return &pb.TaskResult{Kind: &pb.TaskResult_Failure{Failure: failure}}
}

// describeError gives the mesh's own errors their code, and an author's errors their Go type.
func describeError(err error) *pb.Error {
	described := &pb.Error{Message: fault.Text(err.Error()), Permanent: IsPermanent(err)}
	var detail *pb.Error
	if own, ok := errors.AsType[*fault.Error](err); ok {
		detail = own.Detail
	}
	switch detail.GetCode() {
	case fault.InvalidRoute, fault.InvalidUpdate, fault.ReducerFailed, fault.LimitExceeded, fault.OutcomeUnknown:
		described.Code = detail.GetCode()
		described.Channel = detail.GetChannel()
		described.Permanent = true
	case fault.Timeout:
		described.Code = fault.Timeout
	default:
		described.Type = fmt.Sprintf("%T", err)
	}
	if errors.Is(err, ErrDeadlinePassed) {
		described.Code = fault.DeadlinePassed
	}
	return described
}

// policyCovering returns the position of the first retry policy that covers err, or nil if none does.
func (x *execution) policyCovering(err error) *uint32 {
	if x.node == nil {
		return nil
	}
	// A task that is hosted by name takes its policy from its caller, or its graph's file.
	if x.task.GetHostedByName() && len(x.node.retryOn) == 0 {
		return new(uint32(0))
	}
	for position, covers := range x.node.retryOn {
		if covers == nil || covers(err) {
			return new(uint32(position))
		}
	}
	return nil
}
