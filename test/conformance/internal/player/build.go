package player

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/expr"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

type state = map[string]json.RawMessage

var reducerOfKind = map[string]string{
	script.LastValue: "", script.Append: "append", script.Sum: "sum", script.Max: "max",
	script.Merge: "merge", script.Messages: "messages", script.Fold: "fold", script.Nest: "nest",
}

// build compiles a graph whose nodes' paths start with prefix.
func build(name, prefix string, shape *script.Graph, t *trace) (*graph.Graph, error) {
	b := graph.New[state](name)
	graph.Reducer(b, "fold", fold)
	graph.Reducer(b, "nest", nest)
	for _, channel := range slices.Sorted(maps.Keys(shape.Channels)) {
		b.Channel(channel, reducerOfKind[shape.Channels[channel]])
	}
	if shape.Input != nil {
		b.Input(shape.Input...)
	}
	if shape.Output != nil {
		b.Output(shape.Output...)
	}
	for _, n := range shape.Nodes {
		if n.Graph == nil {
			code := &node{path: prefix + n.Name, ops: n.Ops, shape: shape, trace: t}
			graph.SendNode(b, n.Name, code.run, options(n)...)
			continue
		}
		inner, err := build(name, prefix+n.Name+"/", n.Graph, t)
		if err != nil {
			return nil, err
		}
		b.Subgraph(n.Name, inner, options(n)...)
	}
	for _, edge := range shape.Edges {
		b.Edge(edge[0], edge[1])
	}
	for _, join := range shape.Joins {
		b.Join(join.From, join.To)
	}
	for _, route := range shape.Routes {
		if len(route.Map) == 0 {
			route.Map = nil // LangGraph ignores an empty map
		}
		b.Route(route.From, router(route, shape, t), route.Map)
	}
	b.InterruptBefore(shape.InterruptBefore...)
	b.InterruptAfter(shape.InterruptAfter...)
	return b.Compile()
}

func options(n script.Node) (all []graph.Option) {
	if n.Defer {
		all = append(all, graph.Defer())
	}
	if n.Retry != nil {
		all = append(all, graph.Retry(graph.RetryPolicy{
			MaxAttempts: n.Retry.MaxAttempts, InitialInterval: time.Millisecond, BackoffFactor: 1, NoJitter: true,
		}))
	}
	return all
}

func router(route script.Route, shape *script.Graph, t *trace) func(context.Context, *state) (graph.Next, error) {
	return func(_ context.Context, s *state) (next graph.Next, err error) {
		text, err := json.Marshal(s)
		var input any
		if err == nil {
			input, err = decodeState(shape, text)
		}
		if err == nil {
			next, err = targets(route.To, expr.Env{"input": input})
		}
		if err != nil {
			return nil, t.spoil(fmt.Errorf("a router of %q: %w", route.From, err))
		}
		return next, nil
	}
}

// targets evaluates an expression that gives a name, a Send, or a list of those.
func targets(e expr.Expr, env expr.Env) (next graph.Next, err error) {
	v, err := e.Eval(env)
	if err != nil {
		return nil, err
	}
	list, isList := v.([]any)
	if !isList {
		list = []any{v}
	}
	for _, target := range list {
		switch target := target.(type) {
		case string:
			next = append(next, graph.To(target)...)
		case expr.Send:
			next = append(next, graph.Send(target.Node, target.Arg))
		default:
			return nil, fmt.Errorf("%.80s is neither a name nor a Send", canon.Text(target))
		}
	}
	return next, nil
}

// integer decodes itself, so that its channel has no schema and a bad input reaches the reducer.
type integer int64

func (n *integer) UnmarshalJSON(text []byte) error {
	parsed, err := strconv.ParseInt(string(text), 10, 64)
	*n = integer(parsed)
	return err
}

func fold(old, write integer) (integer, error) {
	n := big.NewInt(int64(old))
	n.Mul(n, big.NewInt(31))
	n.Add(n, big.NewInt(int64(write)))
	n.Mod(n, big.NewInt(1_000_003))
	return integer(n.Int64()), nil
}

func nest(old, write json.RawMessage) (json.RawMessage, error) {
	left, leftErr := canon.Decode(old)
	right, rightErr := canon.Decode(write)
	return json.RawMessage(canon.Text(canon.Join("(", left, " ", right, ")"))), errors.Join(leftErr, rightErr)
}
