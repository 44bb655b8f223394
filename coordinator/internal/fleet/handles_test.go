package fleet

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type deafInbox struct{}

func (deafInbox) Deliver(machine.Message) {}

func TestALookupEndsWhenItsTaskIsTakenAway(t *testing.T) {
	for reason, wantEnded := range map[pb.ReleaseReason]bool{
		pb.ReleaseReason_RELEASE_REASON_CANCELLED: true,
		pb.ReleaseReason_RELEASE_REASON_STALE:     true,
		pb.ReleaseReason_RELEASE_REASON_MOVED:     true,
		pb.ReleaseReason_RELEASE_REASON_ACCEPTED:  false,
	} {
		bubble.Test(t, func(t *testing.T) {
			h := newHandles(t.Context(), "worker").make(1)
			h.inbox = deafInbox{}
			ended := make(chan struct{}, 1)
			h.LookUp(&pb.Request{}, func(ctx context.Context, _ *pb.Request) *pb.Reply {
				<-ctx.Done()
				ended <- struct{}{}
				return nil
			})
			h.Send(machine.Release(h, reason, "").Message)
			synctest.Wait()
			if got := len(ended) > 0; got != wantEnded {
				t.Errorf("after %v, the lookup has ended: %v", reason, got)
			}
		})
	}
}
