package graph

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const previousChannel = "__previous__"

type entryState[In, Out any] struct {
	Input    In              `json:"__input__"`
	Output   Out             `json:"output"`
	Previous json.RawMessage `json:"__previous__"`
}

// Workflow is a graph of one function, which uses ordinary control flow to call tasks.
type Workflow struct {
	draft *draft
}

// Entrypoint starts a Workflow. A run's input and output are the function's own. After a pause
// or a crash the function runs again from the top, and finished calls return their stored results.
func Entrypoint[In, Out any](
	name string, run func(ctx context.Context, in In) (Out, error), options ...Option,
) *Workflow {
	b := New[entryState[In, Out]](name)
	if run == nil {
		b.nilNode(name)
	}
	b.Node(name, func(ctx context.Context, s *entryState[In, Out]) (Update, error) {
		out, err := run(ctx, s.Input)
		if err != nil {
			return nil, err
		}
		var previous any = out
		if x, _ := current(ctx); x.saved != nil {
			previous = x.saved
		}
		return Update{Set(&s.Output, out), SetKey(previousChannel, previous)}, nil
	}, options...)
	b.Edge(Start, name, End)
	b.spec.Input = &pb.Selection{Channels: []string{"__input__"}, Bare: true}
	b.spec.Output = &pb.Selection{Channels: []string{"output"}, Bare: true}
	b.adjustChannel = func(c *pb.ChannelSpec) {
		c.Hidden = c.GetName() != "output"
		if c.GetName() != previousChannel {
			c.Lifetime = pb.Lifetime_LIFETIME_STEP
		}
	}
	return &Workflow{&b.draft}
}

// Tasks declares the tasks that the workflow calls.
func (w *Workflow) Tasks(tasks ...AnyTask) *Workflow {
	w.draft.declare(tasks)
	return w
}

// Revision labels the workflow's code. A new label makes a new version.
func (w *Workflow) Revision(label string) *Workflow {
	w.draft.spec.Revision = label
	return w
}

// Compile checks the workflow. Its error lists every problem.
func (w *Workflow) Compile() (*Graph, error) { return w.draft.compile() }

// MustCompile is Compile for workflows that are fixed in source code. It panics on a problem.
func (w *Workflow) MustCompile() *Graph { return must(w.draft.compile()) }

// Previous returns what the entry point returned, or saved, the last time it finished on this
// thread. It reports false the first time.
func Previous[T any](ctx context.Context) (previous T, found bool, err error) {
	x, err := current(ctx)
	if err != nil || x.values[previousChannel] == nil {
		return previous, false, err
	}
	if err := json.Unmarshal(x.values[previousChannel].Bytes(), &previous); err != nil {
		return previous, false, Permanent(fmt.Errorf("the previous result does not fit: %w", err))
	}
	return previous, true, nil
}

// Save sets what [Previous] gives the entry point's next run, in place of this run's result.
func Save(ctx context.Context, v any) error {
	x, err := current(ctx)
	if err != nil {
		return err
	}
	x.saved, err = jsontext.Marshal(v)
	if err != nil {
		return Permanent(fmt.Errorf("the value to save cannot be encoded: %w", err))
	}
	return nil
}
