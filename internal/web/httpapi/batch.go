package httpapi

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type runBatch []runCreation

// UnmarshalJSON counts the runs before it decodes any, since one takes far more memory than its shortest text.
func (b *runBatch) UnmarshalJSON(text []byte) error {
	if !jsontext.IsList(text) {
		return invalid("the request's body must be a list of runs")
	}
	items := jsontext.Items(text)
	if len(items) > maxLimit {
		return invalid("a batch may have at most %d runs", maxLimit)
	}
	*b = make(runBatch, len(items))
	for i, item := range items {
		if err := decode("run", item, &(*b)[i]); err != nil {
			return inBatch(i, err)
		}
	}
	return nil
}

func (b *runBatch) check() error {
	if len(*b) == 0 {
		return invalid("a batch needs at least one run")
	}
	for i := range *b {
		if err := (*b)[i].check(); err != nil {
			return inBatch(i, err)
		}
	}
	return nil
}

// inBatch says which run an error is about. The project's own refusals stay as they are.
func inBatch(index int, err error) error {
	if _, denied := errors.AsType[*hooks.Denied](err); denied {
		return err
	}
	status, message := statusOf(err)
	return &refusal{status, fmt.Sprintf("the run at index %d: %s", index, message)}
}

// createBatch checks every run, and asks the project about it, before it starts any.
func (c *call) createBatch(body *runBatch) ([]run, error) {
	requests := make([]*pb.RunRequest, len(*body))
	size := 0
	for i := range *body {
		one := c.about("", "")
		if c.key != "" {
			one.key += " " + strconv.Itoa(i)
		}
		var err error
		requests[i], err = one.prepare(&(*body)[i], everyMode)
		if err == nil {
			// Each run has a copy of its assistant's settings, which the size of the body does not show.
			size += proto.Size(requests[i])
			err = c.holdBatch(size)
		}
		if err != nil {
			return nil, inBatch(i, err)
		}
	}
	var started []run
	for i, request := range requests {
		r, err := c.launch(&(*body)[i], request)
		if err != nil {
			c.abandon(started)
			return nil, inBatch(i, err)
		}
		c.hold.Bind()
		started = append(started, agentserver.RunOf(r))
	}
	return started, nil
}

// maxBatchBytes bounds a batch's runs together, with their assistants' settings.
const maxBatchBytes = 64 << 20

func (c *call) holdBatch(size int) error {
	if size > maxBatchBytes {
		return fault.TooLarge("the batch, with its assistants' settings,", size, maxBatchBytes)
	}
	return budget.Need(c.ctx, size)
}

// abandon cancels the runs of a batch that has failed, since their caller will not learn their ids. With an
// Idempotency-Key they go on, for a repeat to find.
func (c *call) abandon(started []run) {
	if c.key != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), afterClientWithin)
	defer cancel()
	for _, r := range started {
		request := &pb.CancelRunRequest{Namespace: c.namespace, ThreadId: r.ThreadID, RunId: r.RunID}
		_, _ = c.Coordinator.CancelRun(ctx, request) // there is an error to report already
	}
}
