package worker

import (
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// retryAttach is the wait between two tries to attach a task.
const retryAttach = 50 * time.Millisecond

var errNoSession = errors.New("the worker has no stream to a coordinator")

// reattach sends one Attach, as soon as there is a stream for it. If the coordinator does not own the
// thread, its Release brings the task back here.
func (t *task) reattach(preferred string) {
	// It fails only once the worker has let go of its tasks.
	_ = rpc.Retry(t.w.linked, backoff.NewConstantBackOff(retryAttach), func() error { return t.sendAttach(preferred) })
}

// reattachLater is reattach for a task whose last Attach has just failed.
func (t *task) reattachLater(preferred string) {
	if rpc.Sleep(t.w.linked, retryAttach) {
		t.reattach(preferred)
	}
}

func (t *task) sendAttach(preferred string) error {
	s := t.w.anySession(preferred)
	if s == nil {
		return errNoSession
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	attach := &pb.WorkerMessage_Attach{Attach: &pb.Attach{Task: t.ref}}
	sent := s.out.Put(&pb.WorkerMessage{Handle: t.handle, Kind: attach})
	if !sent {
		return errNoSession
	}
	t.session = s
	return nil
}
