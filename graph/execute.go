package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/worker/taskctx"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// execution is one run of a task's code.
type execution struct {
	task *program.Task
	// graph holds node. It is nil for a task that is hosted by name.
	graph *Graph
	node  *node
	// values is the state that the node, and then its routers, see.
	values superstep.Values
	// toolUses numbers the calls of limited tools.
	toolUses atomic.Uint64

	mu        sync.Mutex
	questions int
	// occurrences counts the calls that share a name and an argument.
	occurrences map[string]int
	calls       []*call
	// paused and wakeAt outlive the error that reported them, so a node cannot lose a pause.
	paused     bool
	interrupts []*pb.Interrupt
	wakeAt     time.Time
	// streamed holds the ids of the messages whose tokens have been emitted.
	streamed map[string]bool
	// saved is what an entry point keeps for its next run, if not its result.
	saved json.RawMessage
}

func (g *Graph) execute(ctx context.Context, task *program.Task) *pb.TaskResult {
	for _, name := range task.GetPath() {
		g = g.nodes[name].subgraph
	}
	return newExecution(task, g, g.nodes[task.GetNode()]).run(ctx)
}

func newExecution(task *program.Task, g *Graph, n *node) *execution {
	return &execution{task: task, graph: g, node: n, values: superstep.ValuesOf(task.Values)}
}

func (x *execution) run(ctx context.Context) (result *pb.TaskResult) {
	ctx = taskctx.WithAsker(ctx, x)
	ctx = taskctx.WithUser(ctx, x.task.GetUser())
	defer func() {
		if p := recover(); p != nil {
			result = x.failure(Permanent(fmt.Errorf("panic: %v", p)))
			result.GetFailure().Error.Type = "panic"
			result.GetFailure().Error.Trace = fault.Text(string(debug.Stack()))
		}
	}()
	var err error
	switch x.task.GetKind() {
	case pb.TaskKind_TASK_KIND_REDUCE:
		result, err = x.reduce()
	case pb.TaskKind_TASK_KIND_MIGRATE:
		result, err = x.migrate()
	case pb.TaskKind_TASK_KIND_ROUTE:
		routes := &pb.Update{}
		result = &pb.TaskResult{Kind: &pb.TaskResult_Update{Update: routes}}
		err = x.route(ctx, x.task.GetWrites(), routes)
	default:
		result, err = x.throughCache(ctx)
		if update := result.GetUpdate(); update != nil && err == nil {
			emitErr := x.emitWrittenMessages(ctx, update.GetWrites())
			routeErr := x.route(ctx, update.GetWrites(), update)
			err = errors.Join(emitErr, routeErr)
		}
	}
	err = x.conclude(ctx, err)
	if err == nil {
		return result
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case errors.Is(err, ErrPaused) && x.paused:
		return &pb.TaskResult{Kind: &pb.TaskResult_Interrupted{Interrupted: &pb.Interrupted{Interrupts: x.interrupts}}}
	case errors.Is(err, ErrPaused) && !x.wakeAt.IsZero():
		return &pb.TaskResult{Kind: &pb.TaskResult_SuspendedUntil{SuspendedUntil: timestamppb.New(x.wakeAt)}}
	}
	return x.failure(err)
}

// conclude waits for open calls. Unless the code failed, it returns ErrPaused if anything paused.
func (x *execution) conclude(ctx context.Context, err error) error {
	x.mu.Lock()
	calls := x.calls
	x.mu.Unlock()
	for _, c := range calls {
		if cancelled := c.wait(ctx); cancelled != nil {
			return cancelled
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if err == nil && (x.paused || !x.wakeAt.IsZero()) {
		return ErrPaused
	}
	return err
}

func (x *execution) runBody(ctx context.Context) (*pb.TaskResult, error) {
	if x.node.call != nil {
		out, err := x.node.call(ctx, x)
		err = x.conclude(ctx, err)
		if err != nil {
			return nil, err
		}
		text, err := jsontext.Marshal(out)
		if err != nil {
			return nil, Permanent(fmt.Errorf("its result cannot be encoded: %w", err))
		}
		return &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: text}}, nil
	}
	update, state, err := x.node.run(ctx, x)
	err = x.conclude(ctx, err)
	if err != nil {
		return nil, err
	}
	encoded, toParent, err := update.encode(x.graph.state, state)
	if toParent {
		return &pb.TaskResult{Kind: &pb.TaskResult_Parent{Parent: encoded}}, err
	}
	return &pb.TaskResult{Kind: &pb.TaskResult_Update{Update: encoded}}, err
}

func (x *execution) readState(target any) error { return x.graph.state.decode(x.values, target) }

func (x *execution) readInput(target any) error {
	if len(x.task.GetArg()) == 0 {
		return x.readState(target)
	}
	return x.readArg(target)
}

// readArg decodes the task's argument, or the state if it was started by name.
func (x *execution) readArg(target any) error {
	if err := json.Unmarshal(x.input(nil), target); err != nil {
		return Permanent(fmt.Errorf("its input does not fit: %w", err))
	}
	return nil
}

// input is the task's argument or else its state, limited to the given channels if there are any.
func (x *execution) input(channels []string) []byte {
	if arg := x.task.GetArg(); len(arg) > 0 || x.graph == nil {
		return arg
	}
	text := []byte("{")
	for _, c := range x.graph.state.channels {
		if v := x.values[c.name]; v != nil && (len(channels) == 0 || slices.Contains(channels, c.name)) {
			text = v.AppendTo(jsontext.AppendKey(text, c.name))
		}
	}
	return append(text, '}')
}

func (x *execution) reduce() (*pb.TaskResult, error) {
	var writes [][]byte
	for _, w := range x.task.GetWrites() {
		writes = append(writes, w.GetValue())
	}
	channel := x.task.GetWrites()[0].GetChannel()
	text, err := x.graph.reducers[channel].apply(channel, x.values[channel], writes)
	return &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: text}}, err
}

// Ask implements taskctx.Asker.
func (x *execution) Ask(ctx context.Context, request *pb.Request) (*pb.Reply, error) {
	replied := make(chan *pb.Reply, 1)
	x.task.Host.Ask(request, func(reply *pb.Reply) { replied <- reply })
	select {
	case reply := <-replied:
		return reply, fault.From(reply.GetError())
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
