package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/eventcheck"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// client takes one thread through a workload.
type client struct {
	w      *world
	thread string
	load   *workload
	// detached leaves each run alone once it is stored, so that no call prompts a takeover.
	detached bool
}

// play returns the output of the last run.
func (c client) play() (output string) {
	ctx, cancel := context.WithTimeout(c.w.ctx, patience)
	defer cancel()
	requests := []*pb.RunRequest{{Input: []byte(`{"log":["input"]}`)}}
	for _, answer := range c.load.answers {
		requests = append(requests, &pb.RunRequest{Command: &pb.Command{Resume: []byte(answer)}})
	}
	for i, request := range requests {
		request.Graph = c.load.graph.Name()
		request.ThreadId = c.thread
		request.StreamModes = view.Standard
		request.StreamSubgraphs = true
		want := pb.RunStatus_RUN_STATUS_PAUSED
		if i == len(requests)-1 {
			want = pb.RunStatus_RUN_STATUS_SUCCEEDED
		}
		end, err := c.run(ctx, request)
		if err != nil || end.GetRun().GetStatus() != want {
			c.w.t.Errorf("run %d of %s ended as %v, with error %v; want %v", i+1, c.thread, end.GetRun(), err, want)
			return ""
		}
		output = string(end.GetData())
	}
	c.w.notef("%s is done", c.thread)
	return output
}

func (c client) run(ctx context.Context, request *pb.RunRequest) (end *pb.Event, err error) {
	if err := owner.CleanRun(request, maxBytes); err != nil {
		return nil, err
	}
	_, runID := records.Identify(namespace, request)
	live, err := c.follow(ctx, func(ctx context.Context, o *owner.Owner, feed *view.Feed) error {
		if c.detached {
			return o.Start(ctx, namespace, proto.CloneOf(request), feed)
		}
		return o.Stream(ctx, namespace, proto.CloneOf(request), feed)
	})
	if err != nil {
		return nil, err
	}
	for {
		run, err := view.NewReader(c.w.db, c.w.graphs, namespace, c.thread).Run(ctx, runID)
		if err != nil {
			return nil, fmt.Errorf("the caller was told of a run that is not stored: %w", err)
		}
		if run.GetEndedAt() != nil {
			break
		}
		if !c.detached || !rpc.Sleep(ctx, 250*time.Millisecond) {
			return nil, fmt.Errorf("the stored run has not ended: %v", run)
		}
	}
	replayed, err := c.follow(ctx, func(ctx context.Context, o *owner.Owner, feed *view.Feed) error {
		feed.RunID = runID
		return o.Watch(ctx, namespace, c.thread, feed)
	})
	if err != nil {
		return nil, err
	}
	if c.detached {
		live = replayed
	}
	err = errors.Join(eventcheck.IDs(live), eventcheck.Replay(live, replayed), checkEmissions(live))
	return replayed[len(replayed)-1], err
}

// ownerCall is a call that sends a run's events to a feed.
type ownerCall func(context.Context, *owner.Owner, *view.Feed) error

// follow repeats a call, at the thread's owner, until it succeeds. It returns the numbered events.
func (c client) follow(ctx context.Context, call ownerCall) ([]*pb.Event, error) {
	var events []*pb.Event
	address := anyAddress
	err := retry(ctx, func() error {
		at := c.w.coordinatorAt(address)
		address = anyAddress
		if at == nil {
			return errBroken
		}
		err := callAt(ctx, at, call, &events)
		if moved, ok := errors.AsType[*thread.Moved](err); ok {
			address = moved.Peer.GetAddress()
			return err
		}
		if fault.Is(err, fault.Unavailable) {
			return err
		}
		return backoff.Permanent(err)
	})
	return events, err
}

// callAt makes a call once. It asks for what follows events, and appends that to them.
func callAt(ctx context.Context, at *coordinator, call ownerCall, events *[]*pb.Event) error {
	o := at.owner.Load()
	if o == nil {
		return errBroken
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unwatch := context.AfterFunc(at.ctx, func() { cancel(errBroken) })
	defer unwatch()
	var after uint64
	if len(*events) > 0 {
		after = (*events)[len(*events)-1].GetId()
	}
	err := call(ctx, o, &view.Feed{
		After:     after,
		Modes:     view.ModesOf(view.Standard...),
		Subgraphs: true,
		Send: func(batch []*pb.Event) error {
			if !at.alive() {
				return errBroken
			}
			for _, event := range batch {
				if event.GetId() != 0 {
					*events = append(*events, proto.CloneOf(event))
				}
			}
			return nil
		},
	})
	if !at.alive() && fault.Is(err, fault.Cancelled) {
		return errBroken
	}
	return err
}

// checkEmissions requires that what a task emitted, less what was superseded, is one whole execution's.
func checkEmissions(events []*pb.Event) error {
	emitted := map[string][]token{}
	for _, event := range events {
		if event.GetKind() == pb.EventKind_EVENT_KIND_SUPERSEDED {
			delete(emitted, event.GetTaskId())
		} else if event.GetMode() == pb.StreamMode_STREAM_MODE_CUSTOM {
			var one token
			if err := json.Unmarshal(event.GetData(), &one); err != nil {
				return err
			}
			emitted[event.GetTaskId()] = append(emitted[event.GetTaskId()], one)
		}
	}
	for task, all := range emitted {
		for i, one := range all {
			if one != (token{N: i + 1, Of: len(all)}) {
				return fmt.Errorf("task %s emitted %v", task, all)
			}
		}
	}
	return nil
}
