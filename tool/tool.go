// Package tool defines tools: functions with a JSON Schema, which a model may call. An agent runs
// a tool itself, or calls one that a worker hosts.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	derive "github.com/google/jsonschema-go/jsonschema"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Spec is what a model is told of a tool.
type Spec struct {
	// Name has up to 64 letters, digits, underscores and hyphens.
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema of the arguments. Empty means any object.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// Tool is a Spec with its code. Do not change it once it is in use.
//
// Its code may use the graph package's functions: graph.Info(ctx).TaskID is the call's idempotency
// key, and graph.Emit reports progress to the run's stream.
type Tool struct {
	Spec
	// Run gets arguments that fit the schema. An error is a fault of the tool, and fails the
	// call. A mistake that the caller can act on is a Result made by [Mistake].
	Run func(ctx context.Context, args json.RawMessage) (Result, error)
	// Timeout bounds one call. The default is five minutes on a worker, and none in an agent.
	Timeout time.Duration
	// Concurrency limits the calls that one worker runs at once. The default is the worker's slots.
	Concurrency int
	// UnsafeToRepeat stops a call whose worker was lost, or that timed out, from running again.
	// It fails with [ErrOutcomeUnknown] instead.
	UnsafeToRepeat bool
	// Pool is where a worker hosts the tool. The default is "tools".
	Pool string

	compile sync.Once
	schema  *jsonschema.Schema
	problem error
}

// ErrOutcomeUnknown means that a call was started and brought no result, so it may have had effects.
// With errors.Is, it also matches the failure of a remote call.
var ErrOutcomeUnknown = fault.ErrOutcomeUnknown

// New makes a tool of a function. In is a struct, from which the schema is derived: a field is
// required unless it has `omitempty` or `omitzero`, and its `jsonschema` tag describes it. A string
// is shown to the model as it is, a [Result] is used as it is, and any other Out becomes JSON text.
func New[In, Out any](name, description string, run func(ctx context.Context, in In) (Out, error)) *Tool {
	t := &Tool{Spec: Spec{Name: name, Description: description}}
	t.Schema, t.problem = SchemaFor[In]()
	if run == nil {
		return t
	}
	t.Run = func(ctx context.Context, args json.RawMessage) (Result, error) {
		var in In
		if err := json.Unmarshal(args, &in); err != nil {
			return t.badArguments(err), nil
		}
		out, err := run(ctx, in)
		if err != nil {
			return Result{}, err
		}
		return resultOf(out)
	}
	return t
}

// SchemaFor derives the JSON Schema of a struct, as [New] does.
func SchemaFor[T any]() (json.RawMessage, error) {
	schema, err := derive.For[T](&derive.ForOptions{
		TypeSchemas: map[reflect.Type]*derive.Schema{reflect.TypeFor[json.RawMessage](): {}},
	})
	if err != nil {
		return nil, err
	}
	if schema.Type != "object" {
		return nil, fmt.Errorf("%v is not a struct or a map", reflect.TypeFor[T]())
	}
	return jsontext.Marshal(schema)
}

// Check reports what is wrong with the tool's definition.
func (t *Tool) Check() error {
	if t == nil {
		return errors.New("a tool is nil")
	}
	t.compile.Do(func() {
		switch {
		case t.problem != nil:
			t.problem = fmt.Errorf("the arguments of tool %q: %w", t.Name, t.problem)
		case t.Run == nil:
			t.problem = fmt.Errorf("tool %q has no function", t.Name)
		case t.Timeout < 0 || t.Concurrency < 0:
			t.problem = fmt.Errorf("tool %q has a negative timeout or concurrency", t.Name)
		default:
			t.schema, t.problem = spec.CompileTool(&pb.ToolSpec{
				Name:        t.Name,
				Description: t.Description,
				InputSchema: t.Schema,
				Pool:        cmp.Or(t.Pool, spec.ToolPool),
			})
		}
	})
	return t.problem
}

// Call runs the tool here. Arguments that do not fit give a [Mistake] that names each bad field.
func (t *Tool) Call(ctx context.Context, args json.RawMessage) (Result, error) {
	if err := t.Check(); err != nil {
		return Result{}, graph.Permanent(err)
	}
	if len(args) == 0 {
		args = json.RawMessage("{}")
	}
	args, err := conversation.Arguments(args)
	if err == nil {
		err = spec.FitArguments(t.schema, args)
	}
	if err != nil {
		return t.badArguments(err), nil
	}
	if t.Timeout == 0 {
		return t.run(ctx, args)
	}
	return t.runWithin(ctx, args, t.Timeout)
}

func (t *Tool) run(ctx context.Context, args json.RawMessage) (Result, error) {
	result, err := t.Run(ctx, args)
	if err != nil {
		return Result{}, err
	}
	return result.checked()
}

func (t *Tool) badArguments(cause error) Result {
	return Mistake("Error: invalid arguments for %s: %v. Correct them and call it again.", t.Name, cause)
}
