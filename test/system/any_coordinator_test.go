package system

import (
	"testing"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestAnyCoordinatorAnswersForAThreadThatAnotherOwns(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{coordinators: 2})
	m.client = m.clientOf(m.coordinators[0])
	watched := m.start("ticker", "watched", ticker{})
	joined := m.startHeld("joined")
	cancelled := m.startHeld("cancelled")
	m.client = m.clientOf(m.coordinators[1])

	m.must(checkTickStream(func(yield func(*pb.Event, error) bool) {
		options := client.WatchOptions{Modes: []client.Mode{client.Updates}}
		for event, err := range m.client.Watch(m.ctx, "watched", watched.GetId(), options) {
			if string(event.GetData()) == `{"ticks":[20]}` {
				m.openGate("watched")
			}
			if !yield(event, err) {
				return
			}
		}
	}))

	state, err := m.client.State(m.ctx, "joined", client.StateOptions{})
	m.must(err)
	if next := state.GetNext(); len(next) != 1 || next[0] != "b" {
		t.Errorf("the next nodes are %q, want b", next)
	}
	_, err = m.client.Start(m.ctx, client.Request{Thread: "joined", Input: trail{}, IfBusy: client.Reject})
	m.requireCode(err, pb.ErrorCode_ERROR_CODE_THREAD_BUSY)
	queued := m.start("chain", "joined", trail{})
	if queued.GetStatus() != pb.RunStatus_RUN_STATUS_QUEUED {
		t.Errorf("the second run is %v, want it queued", queued.GetStatus())
	}
	m.finish(joined, "a", "b", "c")
	m.finish(queued, "a", "b", "c", "a", "b", "c")

	run, err := m.client.Cancel(m.ctx, "cancelled", cancelled.GetId())
	m.must(err)
	if run.GetStatus() != pb.RunStatus_RUN_STATUS_CANCELLED {
		t.Errorf("the cancelled run is %v", run.GetStatus())
	}
	m.requireNoTaskStartedTwice()
}
