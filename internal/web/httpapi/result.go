package httpapi

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// modelMessage gives nil unless an event holds a model's message, or a chunk of one.
func (r reader) modelMessage(event *pb.Event) []byte {
	if event.GetMode() != modeMessages {
		return nil
	}
	mode, tuple := r.payload(event)
	parts := jsontext.Items(tuple)
	if mode != "messages" || len(parts) == 0 || !isFromModel(parts[0]) {
		return nil
	}
	return parts[0]
}

// eachEvent passes a run's recorded events to take, up to its end, until take returns false.
func (c *call) eachEvent(r *pb.Run, modes []string, take func(reader, *pb.Event) bool) error {
	request := &pb.WatchRunRequest{StreamModes: wireModes(modes), StreamSubgraphs: true, WithoutState: true}
	w, err := c.watch(r, request)
	if err != nil {
		return err
	}
	defer w.close()
	from := c.readerOf(w.run)
	for {
		events, err := w.next()
		if err != nil {
			return err
		}
		for _, event := range events {
			if event.GetKind() == pb.EventKind_EVENT_KIND_END {
				return nil
			}
			if event.GetId() == 0 {
				continue
			}
			if err := from.learnGraph(); err != nil {
				return err
			}
			goOn := take(from, event)
			if !goOn {
				return context.Canceled
			}
		}
	}
}

// result is how a run has ended, as clients see it.
type result struct {
	run    *pb.Run
	output []byte
	asked  []interrupt
}

// join waits for a run to end or pause.
func (c *call) join(r *pb.Run) (result, error) {
	ended, err := c.Coordinator.JoinRun(c.ctx, &pb.JoinRunRequest{
		Namespace: c.namespace,
		ThreadId:  r.GetThreadId(),
		RunId:     r.GetId(),
	})
	if err != nil {
		return result{}, err
	}
	r = ended.GetRun()
	dialect, err := c.dialect(r.GetThreadId(), r.GetGraph(), r.GetVersion())
	found := result{run: r, asked: interruptsOf(dialect, r.GetInterrupts())}
	if len(ended.GetOutput()) > 0 {
		found.output = dialect.State(ended.GetOutput())
	}
	return found, err
}
