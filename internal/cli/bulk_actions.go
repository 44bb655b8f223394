package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type bulkCommand struct {
	Cancel bulkCancelCommand `cmd:"" help:"Stop the active, queued and delayed runs of the threads that match."`
	Resume bulkResumeCommand `cmd:"" help:"Continue the paused or failed threads that match, without waiting."`
	Delete bulkDeleteCommand `cmd:"" help:"Delete the threads that match."`
}

const errChanged = skip("it has changed after it was listed")

// unchanged reads a thread again, since a long list is old by the time that its end is reached.
func unchanged(ctx context.Context, mesh *client.Client, listed *pb.Thread) error {
	now, err := mesh.Thread(ctx, listed.GetId())
	switch {
	case client.Code(err) == fault.NotFound:
		return skip("it has been deleted")
	case err != nil:
		return err
	case !now.GetUpdatedAt().AsTime().Equal(listed.GetUpdatedAt().AsTime()):
		return errChanged
	}
	return nil
}

type bulkCancelCommand struct {
	bulkFlags
	Rollback bool `help:"Undo what the runs stored, instead of keeping their finished supersteps."`
}

func (c *bulkCancelCommand) Run(ctx context.Context, s *session) error {
	filter, err := c.filter(s)
	if err != nil {
		return err
	}
	action := bulkAction{
		verb: "cancel",
		done: "cancelled",
		list: s.mesh.ThreadsWithRuns,
		do: func(ctx context.Context, listed *pb.Thread) error {
			err := c.cancel(ctx, s.mesh, listed)
			if client.Code(err) == fault.NotFound {
				return skip("it has been deleted")
			}
			return err
		},
	}
	if c.Rollback {
		action.verb = "roll back"
		action.done = "rolled back"
	}
	return c.apply(ctx, s, filter, action)
}

// stillMatches reads a thread again. A busy thread changes all the time, so only what the filter goes by is compared.
func (c *bulkCancelCommand) stillMatches(ctx context.Context, mesh *client.Client, listed *pb.Thread) error {
	now, err := mesh.Thread(ctx, listed.GetId())
	switch {
	case err != nil:
		return err
	case c.Status != nil && now.GetStatus() != listed.GetStatus(),
		c.Graph != nil && now.GetGraph() != listed.GetGraph(),
		c.Version != nil && now.GetVersion() != listed.GetVersion(),
		c.Metadata != nil && !bytes.Equal(now.GetMetadata(), listed.GetMetadata()),
		c.OlderThan != nil && !now.GetUpdatedAt().AsTime().Equal(listed.GetUpdatedAt().AsTime()):
		return errChanged
	}
	return nil
}

// cancel takes the active run last, so that none starts only because the one ahead of it was cancelled.
func (c *bulkCancelCommand) cancel(ctx context.Context, mesh *client.Client, listed *pb.Thread) error {
	thread := listed.GetId()
	queued, active, err := openRuns(ctx, mesh, thread)
	if err != nil {
		return err
	}
	if err := c.stillMatches(ctx, mesh, listed); err != nil {
		return err
	}
	stop := mesh.Cancel
	if c.Rollback {
		stop = mesh.RollBack
	}
	var outcome error = skip("its runs have ended")
	for _, id := range slices.Concat(queued, active) {
		run, err := stop(ctx, thread, id)
		if err != nil {
			return err
		}
		if c.Rollback || run.GetStatus() == pb.RunStatus_RUN_STATUS_CANCELLED {
			outcome = nil
		}
	}
	return outcome
}

type bulkResumeCommand struct {
	bulkFlags
	Value string `placeholder:"JSON" help:"The answer to each thread's only open question: JSON, @FILE or -."`
}

func (c *bulkResumeCommand) Run(ctx context.Context, s *session) error {
	filter, err := c.filter(s)
	if err != nil {
		return err
	}
	if c.Status == nil {
		filter.Status = pb.ThreadStatus_THREAD_STATUS_PAUSED
	} else if *c.Status != "paused" && *c.Status != "failed" {
		return usagef("only a thread that is paused or has failed can be resumed")
	}
	answer, err := s.readJSON("--value", c.Value)
	if err != nil {
		return err
	}
	resume := func(ctx context.Context, listed *pb.Thread) error { return resumeListed(ctx, s.mesh, listed, answer) }
	return c.apply(ctx, s, filter, bulkAction{verb: "resume", done: "resumed", do: resume})
}

// resumeListed answers by id, so that the answer cannot go to a question that was asked after the listing.
func resumeListed(ctx context.Context, mesh *client.Client, listed *pb.Thread, answer json.RawMessage) error {
	state, unread := mesh.State(ctx, listed.GetId(), client.StateOptions{})
	changed := unchanged(ctx, mesh, listed)
	if err := cmp.Or(changed, unread); err != nil {
		return err
	}
	request := client.Request{Thread: listed.GetId(), IfBusy: client.Reject}
	switch asked := state.GetInterrupts(); {
	case answer == nil && len(asked) > 0:
		return skip("it has a question, and there is no --value")
	case answer != nil && len(asked) != 1:
		return skip(fmt.Sprintf("it has %d questions, and --value answers one", len(asked)))
	case answer != nil:
		request.Answers = map[string]any{asked[0].GetId(): answer}
	}
	_, err := mesh.Start(ctx, request)
	return err
}

type bulkDeleteCommand struct {
	bulkFlags
}

func (c *bulkDeleteCommand) Run(ctx context.Context, s *session) error {
	filter, err := c.filter(s)
	if err != nil {
		return err
	}
	remove := func(ctx context.Context, listed *pb.Thread) error {
		if !c.All {
			if err := unchanged(ctx, s.mesh, listed); err != nil {
				return err
			}
		}
		return s.mesh.DeleteThread(ctx, listed.GetId())
	}
	// A thread with a delayed run is listed as idle, but it still has work to do.
	takes := func(t *pb.Thread) bool {
		return filter.Status != pb.ThreadStatus_THREAD_STATUS_IDLE || t.GetDelayedUntil() == nil
	}
	return c.apply(ctx, s, filter, bulkAction{verb: "delete", done: "deleted", takes: takes, do: remove})
}
