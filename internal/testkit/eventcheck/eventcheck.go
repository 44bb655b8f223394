// Package eventcheck states what docs/guarantees.md promises of a run's events, for the tests that kill processes.
package eventcheck

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Execution names one start of a task.
type Execution struct {
	Task   string
	Number uint32
}

// ExecutionOf says where an event comes from.
func ExecutionOf(e *pb.Event) Execution {
	return Execution{Task: e.GetTaskId(), Number: e.GetExecution()}
}

// IsMarker reports whether an event says that its execution's earlier events do not stand.
func IsMarker(e *pb.Event) bool {
	return e.GetKind() == pb.EventKind_EVENT_KIND_SUPERSEDED || e.GetKind() == pb.EventKind_EVENT_KIND_PARTIAL
}

// Marked holds the executions that have a marker among the events.
func Marked(events []*pb.Event) map[Execution]bool {
	marked := map[Execution]bool{}
	for _, event := range events {
		if IsMarker(event) {
			marked[ExecutionOf(event)] = true
		}
	}
	return marked
}

// IDs wants them to count up by one, except that a marker may skip some.
func IDs(events []*pb.Event) error {
	var last uint64
	for _, event := range events {
		id := event.GetId()
		if id <= last || id > last+1 && !IsMarker(event) {
			return fmt.Errorf("event %d follows event %d", id, last)
		}
		last = id
	}
	return nil
}

// Replay wants a later reader to see the same events under the same ids. A worker's event may have another time, and
// it may be missing if its execution has a marker.
func Replay(live, replayed []*pb.Event) error {
	if err := IDs(replayed); err != nil {
		return fmt.Errorf("in the replay, %w", err)
	}
	stored := map[uint64]bool{}
	for _, event := range replayed {
		stored[event.GetId()] = true
	}
	marked := Marked(live)
	live = slices.DeleteFunc(slices.Clone(live), func(e *pb.Event) bool {
		return isEmitted(e) && marked[ExecutionOf(e)] && !stored[e.GetId()]
	})
	if len(live) != len(replayed) {
		return fmt.Errorf("%d events came live, and %d in the replay", len(live), len(replayed))
	}
	for i, event := range live {
		if !proto.Equal(lasting(event), lasting(replayed[i])) {
			return fmt.Errorf("{%v} came live, and {%v} in the replay", event, replayed[i])
		}
	}
	return nil
}

func isEmitted(e *pb.Event) bool {
	return e.GetMode() == pb.StreamMode_STREAM_MODE_MESSAGES || e.GetMode() == pb.StreamMode_STREAM_MODE_CUSTOM
}

// lasting leaves out what a takeover may change.
func lasting(e *pb.Event) *pb.Event {
	if !isEmitted(e) {
		return e
	}
	untimed := proto.CloneOf(e)
	untimed.Time = nil
	return untimed
}
