// Package waiting is the part of a campaign that waits on the world: events, deadlines, schedules, webhooks and limits.
// It has graphs and workers of its own, since the released commit has none of those.
package waiting

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
)

// The graphs. The last three each have one node of the same name. A limit covers that, or in Tooled a tool inside it.
const (
	inbox    = "inbox"
	deadline = "deadline"
	ticked   = "ticked"
	Crowded  = "crowded"
	Metered  = "metered"
	Tooled   = "tooled"
)

// Names lists the graphs.
var Names = []string{inbox, deadline, ticked, Crowded, Metered, Tooled}

// What those limits allow. A thread's id is its key.
const (
	Concurrency       = 4
	ThreadConcurrency = 2
	Rate              = 10
	Period            = 2 * time.Second
)

const (
	eventsPerThread = 3
	answerWithin    = time.Second
	defaultAnswer   = "default"
	tasksPerRun     = 4
)

type state struct {
	Log []string `json:"log,omitzero" reducer:"append"`
}

type nodeFunc = func(context.Context, *state) (graph.Update, error)

// Graphs builds them, with nodes under limits that write to book.
func Graphs(book *ledger.Writer) []*graph.Graph {
	receiving := single(inbox, receive)
	receiving.Route(inbox, func(_ context.Context, s *state) (graph.Next, error) {
		if len(s.Log) < eventsPerThread {
			return graph.To(inbox), nil
		}
		return graph.To(graph.End), nil
	}, graph.Among(inbox, graph.End))
	nothing := func(context.Context, *state) (graph.Update, error) { return nil, nil }
	return []*graph.Graph{
		receiving.MustCompile(), single(deadline, ask).MustCompile(), single(ticked, nothing).MustCompile(),
		fanOut(Crowded, book), fanOut(Metered, book), fanOut(Tooled, book),
	}
}

func single(name string, node nodeFunc) *graph.Builder[state] {
	g := graph.New[state](name)
	g.Node(name, node)
	g.Edge(graph.Start, name)
	return g
}

func receive(ctx context.Context, s *state) (graph.Update, error) {
	data, err := graph.WaitForEvent[string](ctx, graph.Event{Name: "next", Key: graph.Info(ctx).ThreadID})
	return graph.Update{graph.Append(&s.Log, data)}, err
}

func ask(ctx context.Context, s *state) (graph.Update, error) {
	answer, err := graph.Interrupt[string](ctx, "go on?", graph.Deadline{After: answerWithin, Default: defaultAnswer})
	return graph.Update{graph.Append(&s.Log, answer)}, err
}

func fanOut(name string, book *ledger.Writer) *graph.Graph {
	g := graph.New[state](name)
	g.Node(name, func(ctx context.Context, _ *state) (graph.Update, error) {
		endTool, err := graph.BeginTool(ctx, name, nil)
		if err != nil {
			return nil, err
		}
		defer endTool()
		info := graph.Info(ctx)
		end, err := book.Start(ledger.Execution{Thread: info.ThreadID, Run: info.RunID, Task: info.TaskID, Node: name})
		if err != nil {
			return nil, err
		}
		// A few tasks outlast a lease, so that they are still running when their thread has another owner.
		luck := crc32.ChecksumIEEE([]byte(info.TaskID))
		duration := time.Duration(luck%300) * time.Millisecond
		if luck%7 == 0 {
			duration = 2500 * time.Millisecond
		}
		rpc.Sleep(ctx, duration)
		return nil, end(ledger.Done)
	})
	g.Route(graph.Start, func(context.Context, *state) (next graph.Next, _ error) {
		for range tasksPerRun {
			next = append(next, graph.Send(name, state{}))
		}
		return next, nil
	}, graph.Among(name))
	return g.MustCompile()
}
