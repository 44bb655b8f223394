package workercheck

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// applyOptional registers a graph with the name of its only node, if the worker hosts that.
func (c *checker) applyOptional(ctx context.Context, node string) error {
	hosted := c.tap.seen().offer.GetHosted()
	i := slices.IndexFunc(hosted, func(h *pb.Hosted) bool { return h.GetName() == node })
	if i < 0 {
		return ErrNotOffered
	}
	_, err := c.mesh.Apply(ctx, &pb.GraphSpec{
		Name:     node,
		Pool:     hosted[i].GetPool(),
		Output:   &pb.Selection{Channels: []string{"output"}, Bare: true},
		Channels: []*pb.ChannelSpec{{Name: "input"}, {Name: "output"}},
		Nodes: []*pb.NodeSpec{
			{Name: spec.Start, Hidden: true, Edges: []string{node}},
			{Name: node, HostedByName: true},
		},
	})
	return err
}

// untilThread waits for a thread to be as wanted, or else to have nothing more to do.
func (c *checker) untilThread(ctx context.Context, id string, wanted func(*pb.Thread) bool) (*pb.Thread, error) {
	for {
		thread, err := c.mesh.Thread(ctx, id)
		status := thread.GetStatus()
		atRest := status == pb.ThreadStatus_THREAD_STATUS_IDLE || status == pb.ThreadStatus_THREAD_STATUS_FAILED
		if err != nil || atRest || wanted(thread) {
			return thread, err
		}
		if !rpc.Sleep(ctx, pollEvery) {
			return nil, context.Cause(ctx)
		}
	}
}

func (c *checker) waitsForAnEvent(ctx context.Context) error {
	const thread = "waiting"
	if err := c.applyOptional(ctx, "wait"); err != nil {
		return err
	}
	run, err := c.mesh.Start(ctx, request("wait", thread, `"ping"`))
	if err != nil {
		return err
	}
	isWaiting := func(t *pb.Thread) bool { return len(t.GetAwaitedEvents()) > 0 }
	if _, err := c.untilThread(ctx, thread, isWaiting); err != nil {
		return err
	}
	receipts, err := c.mesh.SendEvent(ctx, client.Event{Name: "ping", Thread: thread, Data: "pong"})
	if err != nil {
		return err
	}
	if !receipts[0].GetAwaited() {
		return errors.New(`it did not wait for the event "ping"; send a Call with an EventWait`)
	}
	return c.joins(ctx, run.GetThreadId(), run.GetId(), "pong")
}

func (c *checker) joins(ctx context.Context, thread, run, want string) error {
	result, err := client.Join[any](ctx, c.mesh, thread, run)
	if err == nil && result.Output != want {
		return fmt.Errorf("the channel output holds %.100v, not %q", result.Output, want)
	}
	return err
}

// lapse has the node "ask" ask its question, and gives the run in which that has lapsed.
func (c *checker) lapse(ctx context.Context, thread, input string) (run string, _ error) {
	if err := c.applyOptional(ctx, "ask"); err != nil {
		return "", err
	}
	first, err := client.Invoke[any](ctx, c.mesh, request("ask", thread, input))
	if err != nil {
		return "", err
	}
	if asked := first.Run.GetInterrupts(); len(asked) != 1 || asked[0].GetDeadline() == nil {
		return "", errors.New("it did not return one Interrupt with a timeout")
	}
	askedAgain := func(t *pb.Thread) bool {
		return t.GetRunId() != first.Run.GetId() && t.GetStatus() == pb.ThreadStatus_THREAD_STATUS_PAUSED
	}
	after, err := c.untilThread(ctx, thread, askedAgain)
	if err == nil && askedAgain(after) {
		err = errors.New("it asked again after the question had lapsed; read Answer.lapsed")
	}
	return after.GetRunId(), err
}

func (c *checker) takesADefaultAnswer(ctx context.Context) error {
	run, err := c.lapse(ctx, "defaulted", `"later"`)
	if err != nil {
		return err
	}
	return c.joins(ctx, "defaulted", run, "later")
}

func (c *checker) failsAtADeadline(ctx context.Context) error {
	run, err := c.lapse(ctx, "lapsed", `"fail"`)
	if err != nil {
		return err
	}
	_, err = client.Join[any](ctx, c.mesh, "lapsed", run)
	if client.Code(err) != fault.DeadlinePassed {
		return errors.Join(errors.New("it did not return a Failure with ERROR_CODE_DEADLINE_PASSED"), err)
	}
	return nil
}
