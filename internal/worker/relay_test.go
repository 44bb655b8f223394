package worker

import (
	"testing"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type passFunc func(*pb.CoordinatorMessage)

func (passFunc) Welcomed(*pb.Welcome)                  {}
func (f passFunc) Pass(message *pb.CoordinatorMessage) { f(message) }

// A gateway goes by the context to keep a Task from following its Release.
func TestATaskIsCancelledBeforeItsReleaseIsPassedOn(t *testing.T) {
	var granted *task
	var cause error
	w := New(Options{Slots: 1, Relay: passFunc(func(*pb.CoordinatorMessage) { cause = granted.ctx.Err() })})
	defer w.Abandon()
	granted = w.newTask(&pb.TaskRef{}, nil)
	granted.session = &session{}
	granted.granted = true
	granted.receive(granted.session, &pb.CoordinatorMessage{
		Kind: &pb.CoordinatorMessage_Release{
			Release: &pb.Release{Reason: pb.ReleaseReason_RELEASE_REASON_CANCELLED},
		},
	})
	if cause == nil {
		t.Error("the relay did not see a cancelled task")
	}
}
