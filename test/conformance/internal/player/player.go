// Package player builds a script's graph, makes its calls on a mesh, and reports what it saw. It
// has no way to reach the expectations.
package player

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

// Player plays one script, once.
type Player struct {
	name   string
	script script.Script
	client *client.Client
	trace  *trace
	graph  *graph.Graph
	// edited is the checkpoint that the latest edit has saved.
	edited *pb.CheckpointRef
}

// New builds the script's graph. name, which nothing else in the client's namespace may use,
// names the graph and starts the ids of its threads.
func New(name string, s script.Script, c *client.Client) *Player {
	p := &Player{name: name, script: s, client: c, trace: newTrace()}
	p.graph, _ = build(name, "", &s.Graph, p.trace) // a rejected graph is an observation
	return p
}

// Graph is what a worker must serve during Play. It is nil if the graph was rejected.
func (p *Player) Graph() *graph.Graph { return p.graph }

// Play returns an observation for each call. It stops at a failure that the corpus has no word for.
func (p *Player) Play(ctx context.Context) ([]canon.Object, error) {
	var observations []canon.Object
	for i, call := range p.script.Calls {
		seen, err := p.play(ctx, call)
		if unexpected := p.trace.spoiled(); unexpected != nil {
			err = unexpected
		}
		if err != nil {
			return observations, fmt.Errorf("call %d (%s): %w", i, call.Kind, err)
		}
		observations = append(observations, seen)
	}
	return observations, nil
}

func (p *Player) play(ctx context.Context, call script.Call) (seen canon.Object, err error) {
	if p.graph == nil {
		return canon.Object{"error": "invalid_graph"}, nil
	}
	seen = canon.Object{}
	switch call.Kind {
	case script.Invoke:
		err = p.invoke(ctx, call, seen)
	case script.Stream:
		err = p.stream(ctx, call, seen)
	case script.GetState:
		err = p.getState(ctx, call, seen)
	case script.UpdateState:
		err = p.updateState(ctx, call, seen)
	case script.GetHistory:
		err = p.getHistory(ctx, call, seen)
	}
	if err != nil {
		seen["error"] = errorKind(err)
		if seen["error"] == "" {
			return nil, err
		}
	}
	if !call.Runs() {
		return seen, nil
	}
	seen["steps"], seen["runs"] = p.trace.drain()
	// On LangGraph, writes that cannot be merged make the state unreadable.
	if !p.script.Graph.Checkpointer || seen["error"] == "invalid_update" || seen["error"] == "reducer_error" {
		return seen, nil
	}
	state, err := p.client.State(ctx, p.thread(call), client.StateOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the state afterwards: %w", err)
	}
	seen["next"] = sortedNames(state.GetNext())
	return seen, nil
}

// thread is empty, for a temporary thread, if the graph has no checkpointer.
func (p *Player) thread(call script.Call) string {
	if !p.script.Graph.Checkpointer {
		return ""
	}
	return p.name + "/" + call.Thread
}
