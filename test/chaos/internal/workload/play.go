package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	chatTurns = 3
	// mostRuns ends a thread that keeps asking. No graph needs more than three.
	mostRuns = 6
)

// Script decides a thread's results.
type Script struct {
	Graph string
	Seed  int
}

// Request is the run that gives a thread its input for a turn.
func (s Script) Request(thread string, turn int) client.Request {
	input := map[string]any{"seed": s.Seed}
	if s.Graph == Chat {
		content := strings.Repeat(fmt.Sprintf("%d/%d ", s.Seed, turn), 40)
		input["messages"] = []graph.Message{{ID: fmt.Sprint("turn-", turn), Role: "user", Content: content}}
	}
	return client.Request{Graph: s.Graph, Thread: thread, Input: input}
}

// Style is how a client waits for a run.
type Style int

// The styles, and their number.
const (
	Invoke Style = iota
	StartAndJoin
	Stream
	Styles
)

// Event is an event and when it reached the client.
type Event struct {
	*pb.Event
	Received time.Time
}

// Run is what a client was told about one run.
type Run struct {
	// Run is nil if the mesh never described the run.
	Run    *pb.Run
	Output json.RawMessage
	// Events is empty unless the run was streamed.
	Events []Event
	Err    error
}

// Play takes a thread through its script, answering every question, until it ends or a run fails.
func Play(ctx context.Context, c *client.Client, script Script, thread string, style Style) []Run {
	var runs []Run
	for request := script.Request(thread, 0); len(runs) < mostRuns; {
		run := Do(ctx, c, request, style)
		runs = append(runs, run)
		switch {
		case run.Err != nil:
			return runs
		case run.Run.GetStatus() == pb.RunStatus_RUN_STATUS_PAUSED:
			request = client.Request{Thread: thread, Answers: map[string]any{}}
			for _, question := range run.Run.GetInterrupts() {
				request.Answers[question.GetId()] = "yes to " + string(question.GetValue())
			}
		case script.Graph == Chat && len(runs) < chatTurns:
			request = script.Request(thread, len(runs))
		default:
			return runs
		}
	}
	return runs
}

// Do makes one run and waits until it ends or pauses.
func Do(ctx context.Context, c *client.Client, request client.Request, style Style) Run {
	switch style {
	case Invoke:
		result, err := client.Invoke[json.RawMessage](ctx, c, request)
		return Run{Run: result.Run, Output: result.Output, Err: err}
	case StartAndJoin:
		started, err := c.Start(ctx, request)
		if err != nil {
			return Run{Err: err}
		}
		result, err := client.Join[json.RawMessage](ctx, c, started.GetThreadId(), started.GetId())
		return Run{Run: result.Run, Output: result.Output, Err: err}
	}
	var run Run
	request.Modes = []client.Mode{client.Values, client.Updates, client.Custom}
	request.Subgraphs = true
	for event, err := range c.Stream(ctx, request) {
		run.Err = err
		if event != nil {
			run.Events = append(run.Events, Event{event, time.Now()})
		}
		if event.GetKind() == pb.EventKind_EVENT_KIND_END {
			run.Run = event.GetRun()
			run.Output = event.GetData()
		}
	}
	return run
}
