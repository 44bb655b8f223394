package player

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/expr"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

var errFailOp = errors.New("a fail op ran")

// node is the code of a node that has ops.
type node struct {
	path  string
	ops   []script.Op
	shape *script.Graph
	trace *trace
}

// execution is what one run of a node's ops has gathered.
type execution struct {
	env      expr.Env
	attempt  int
	writes   canon.Object
	order    []string
	next     graph.Next
	toParent bool
}

func (n *node) run(ctx context.Context, text json.RawMessage) (graph.Update, error) {
	input, err := decodeState(n.shape, text)
	if err != nil {
		return nil, n.trace.spoil(fmt.Errorf("the input of node %q: %w", n.path, err))
	}
	attempt := n.trace.begin(n.path, graph.Info(ctx).Step, input)
	x := &execution{attempt: attempt, writes: canon.Object{}}
	x.env = expr.Env{"input": input, "attempt": canon.Int(x.attempt)}
	for i, op := range n.ops {
		switch err := x.do(ctx, op); {
		case err == nil:
		case errors.Is(err, errFailOp) || errors.Is(err, graph.ErrPaused) || ctx.Err() != nil:
			return nil, err
		default:
			return nil, n.trace.spoil(fmt.Errorf("op %d of node %q: %w", i, n.path, err))
		}
	}
	var update graph.Update
	for _, key := range x.order {
		update = append(update, graph.SetKey(key, x.writes[key]))
	}
	if x.toParent {
		return graph.ParentCommand(update, x.next), nil
	}
	return graph.Command(update, x.next), nil
}

func (x *execution) do(ctx context.Context, op script.Op) error {
	if op.When.Given() {
		if condition, err := op.When.Eval(x.env); err != nil || condition != true {
			return err
		}
	}
	switch {
	case op.Write.Given():
		return x.write(op.Write)
	case op.Goto.Given():
		next, err := targets(op.Goto, x.env)
		x.next = append(x.next, next...)
		return err
	case op.Parent:
		x.toParent = true
	case op.Interrupt.Given():
		return x.interrupt(ctx, op.Interrupt, op.As)
	case op.Emit.Given():
		v, err := op.Emit.Eval(x.env)
		if err != nil {
			return err
		}
		return graph.Emit(ctx, v)
	case op.Sleep.Given():
		return x.sleep(ctx, op.Sleep)
	case x.attempt <= *op.Fail && op.Fatal:
		return graph.Permanent(errFailOp)
	case x.attempt <= *op.Fail:
		return errFailOp
	}
	return nil
}

func (x *execution) write(e expr.Expr) error {
	object, keys, err := e.EvalObject(x.env)
	for _, key := range keys {
		if !slices.Contains(x.order, key) {
			x.order = append(x.order, key)
		}
		x.writes[key] = object[key]
	}
	return err
}

func (x *execution) interrupt(ctx context.Context, e expr.Expr, variable string) error {
	question, err := e.Eval(x.env)
	if err != nil {
		return err
	}
	answer, err := graph.Interrupt[json.RawMessage](ctx, question)
	if err != nil {
		return err
	}
	x.env[variable], err = canon.Decode(answer)
	return err
}

func (x *execution) sleep(ctx context.Context, e expr.Expr) error {
	v, err := e.Eval(x.env)
	if err != nil {
		return err
	}
	number, _ := v.(json.Number)
	milliseconds, err := number.Float64()
	if err != nil {
		return fmt.Errorf("sleep needs a number, not %.80s", canon.Text(v))
	}
	select {
	case <-time.After(time.Duration(milliseconds * float64(time.Millisecond))):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
