package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ErrDeadlinePassed is matched, with [errors.Is], by the error of a question or of a wait for an event whose time is
// up. A task that fails with it asks or waits afresh when it runs again.
var ErrDeadlinePassed = fault.ErrDeadlinePassed

// Event describes what [WaitForEvent] waits for.
type Event struct {
	Name string
	// Key lets a sender reach the thread without knowing its id. An order's id makes a good one.
	Key string
	// Timeout is how long to wait. 0 means no limit.
	Timeout time.Duration
}

// WaitForEvent returns the data of the oldest such event that the thread has been sent and no wait has taken. Until
// there is one it returns [ErrPaused], and waits as [Sleep] does. The run stays active, and holds no worker.
//
// An event whose data does not fit Data is used up, and gives an error. If the node returns that, it waits for another
// event when the thread is resumed.
func WaitForEvent[Data any](ctx context.Context, event Event) (Data, error) {
	wait := &pb.EventWait{Name: event.Name, Key: event.Key}
	if event.Timeout != 0 {
		wait.Timeout = durationpb.New(event.Timeout)
	}
	request := &pb.Call{Target: &pb.Call_Event{Event: wait}}
	arrival := Future[json.RawMessage]{start(ctx, fmt.Sprintf("event %q %q", event.Name, event.Key), request, nil)}
	var data Data
	text, err := arrival.Get(ctx)
	if err != nil {
		return data, err
	}
	if err := json.Unmarshal(text, &data); err != nil {
		return data, Permanent(&eventMisfitError{name: event.Name, callKey: request.GetKey(), cause: err})
	}
	return data, nil
}

type eventMisfitError struct {
	name, callKey string
	cause         error
}

func (e *eventMisfitError) Error() string {
	return fmt.Sprintf("the data of the event %q does not fit, so it must be sent anew: %v", e.name, e.cause)
}
