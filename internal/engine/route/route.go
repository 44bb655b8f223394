// Package route runs the routers that are written in CEL.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxExpression = 10_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("state", cel.MapType(cel.StringType, cel.DynType)), cel.ParserExpressionSizeLimit(maxExpression),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Lists(),
	)
})

type program struct {
	cel.Program
	// channels are those that it names, and whole says that it also uses the state as a whole.
	channels []string
	whole    bool
}

var programs = lru.New[string, *program](1 << 20)

// targetKinds are the types of expression that may name a target.
var targetKinds = []types.Kind{types.StringKind, types.BoolKind, types.ListKind, types.MapKind, types.DynKind}

func compile(expression string) (*program, error) {
	if p := programs.Get(expression); p != nil {
		return p, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("at %d:%d of the expression, %s",
			first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if !slices.Contains(targetKinds, checked.OutputType().Kind()) {
		return nil, fmt.Errorf("the expression gives %s, not a name, a Send or a list of them", checked.OutputType())
	}
	p := &program{}
	p.Program, err = env.Program(checked, cel.CostLimit(costLimit), cel.CostTracking(meter{}), checkPricesFirst(env))
	if err != nil {
		return nil, err
	}
	for _, use := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if use.AsIdent() != "state" {
			continue
		}
		if channel, named := selected(use); named {
			p.channels = append(p.channels, channel)
		} else {
			p.whole = true
		}
	}
	programs.Put(expression, p, len(expression)+100)
	return p, nil
}

var selectors = []string{operators.Index, operators.OptIndex, operators.OptSelect}

// selected returns the channel in state.x, state.?x or state["x"].
func selected(state ast.NavigableExpr) (string, bool) {
	parent, _ := state.Parent()
	switch {
	case parent == nil:
	case parent.Kind() == ast.SelectKind:
		return parent.AsSelect().FieldName(), true
	case parent.Kind() == ast.CallKind && slices.Contains(selectors, parent.AsCall().FunctionName()):
		name, ok := parent.AsCall().Args()[1].AsLiteral().(types.String)
		return string(name), ok
	}
	return "", false
}

// Check reports what is wrong with an expression over the given channels.
func Check(expression string, channels []*pb.ChannelSpec) error {
	p, err := compile(expression)
	if err != nil {
		return err
	}
	for _, name := range p.channels {
		if !slices.ContainsFunc(channels, func(c *pb.ChannelSpec) bool { return c.GetName() == name }) {
			return fmt.Errorf("the expression reads %q, which is no channel of the state", name)
		}
	}
	for _, c := range channels {
		if c.GetReducer() == pb.Reducer_REDUCER_WORKER && p.reads(c.GetName()) {
			return fmt.Errorf("the expression reads %q, whose reducer needs a worker", c.GetName())
		}
	}
	return nil
}

func (p *program) reads(channel string) bool { return p.whole || slices.Contains(p.channels, channel) }

// CheckGraph checks each route of a graph and its subgraphs.
func CheckGraph(s *pb.GraphSpec) error {
	for _, node := range s.GetNodes() {
		for _, r := range node.GetRoutes() {
			if err := Check(r.GetExpression(), s.GetChannels()); err != nil {
				return fault.New(fault.InvalidGraph, "graph %q: a route from %q: %v", s.GetName(), node.GetName(), err)
			}
		}
		if err := CheckGraph(node.GetSubgraph()); err != nil {
			return err
		}
	}
	return nil
}

// Follow runs a node's routes on values with the result's writes reduced into them, and adds
// their targets to the result. maxBytes limits the arguments of its Sends.
func Follow(g *spec.Graph, node *spec.Node, values superstep.Values, result *superstep.Result, maxBytes int) error {
	for _, r := range node.Spec.GetRoutes() {
		p, err := compile(r.GetExpression())
		if err != nil {
			return err
		}
		own := &superstep.Result{}
		for _, w := range result.Writes {
			if p.reads(w.Channel) {
				own.Writes = append(own.Writes, w)
			}
		}
		merged, err := superstep.Merge(g, values, []*superstep.Result{own}, nil)
		if err != nil {
			return err
		}
		state := map[string]any{}
		for name, channel := range g.Channels {
			if v := superstep.Read(channel, merged.Values); v != nil && p.reads(name) {
				state[name] = fromJSON(v.Bytes())
			}
		}
		chosen, _, err := p.Eval(map[string]any{"state": state})
		if err == nil {
			err = (&targets{paths: r.GetPaths(), result: result, room: maxBytes}).add(chosen)
		}
		if err != nil {
			return fault.New(fault.InvalidRoute,
				"its route `%.200s`: %v", strings.TrimSpace(r.GetExpression()), err).InNode(node.Spec.GetName())
		}
	}
	return nil
}

var errNoTarget = errors.New(`it gave something other than a name, a {"node": …, "arg": …} or a list of them`)

// lookUp translates a name through a route's paths.
func lookUp(paths []*pb.Destination, name string) (string, error) {
	var known []string
	for _, path := range paths {
		known = append(known, cmp.Or(path.GetLabel(), path.GetNode()))
		if known[len(known)-1] == name {
			return path.GetNode(), nil
		}
	}
	if len(paths) > 0 {
		return "", fmt.Errorf("it gave %.200q, which is not among its paths: %s", name, spec.List(known))
	}
	return name, nil
}
