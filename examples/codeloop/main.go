// Codeloop is a worker that plans, then writes a Go expression and tests it until it passes. Fixed
// lists of guesses stand where a model would. Its first plan cannot find a square, so the loop
// gives up; roll the thread back to the checkpoint after "plan", and give it a better one.
//
//	stepmesh run codeloop '{"cases":[{"x":1,"want":1},{"x":2,"want":4},{"x":3,"want":9}]}' --thread job
//	stepmesh history job
//	stepmesh fork job CHECKPOINT_OF_STEP_1 '{"plan":"power"}'
package main

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type State struct {
	Cases    []Case   `json:"cases"`
	Plan     string   `json:"plan,omitzero"`
	Code     string   `json:"code,omitzero"`
	Failures []string `json:"failures" reducer:"append"`
	Passed   bool     `json:"passed,omitzero"`
}

type Case struct {
	X    int `json:"x"`
	Want int `json:"want"`
}

var guesses = map[string][]string{
	"linear": {"x + 1", "2 * x", "3*x - 2"},
	"power":  {"x * x * x", "x * x"},
}

func plan(_ context.Context, s *State) (graph.Update, error) {
	if len(s.Cases) == 0 {
		return nil, errors.New(`give some cases, as in {"cases":[{"x":2,"want":4}]}`)
	}
	return graph.Update{graph.Set(&s.Plan, "linear"), graph.Overwrite(&s.Failures, nil)}, nil
}

func write(_ context.Context, s *State) (graph.Update, error) {
	if len(s.Failures) >= len(guesses[s.Plan]) {
		return nil, fmt.Errorf("the plan %q has no guess left; the plans are linear and power", s.Plan)
	}
	return graph.Update{graph.Set(&s.Code, guesses[s.Plan][len(s.Failures)])}, nil
}

// test evaluates the code as a constant expression, so nothing that was written is executed.
func test(_ context.Context, s *State) (graph.Update, error) {
	for _, c := range s.Cases {
		expression := strings.ReplaceAll(s.Code, "x", fmt.Sprintf("(%d)", c.X))
		got, err := types.Eval(token.NewFileSet(), nil, token.NoPos, expression)
		if err != nil || got.Value == nil || got.Value.ExactString() != strconv.Itoa(c.Want) {
			failure := fmt.Sprintf("%s is not %d for x = %d", s.Code, c.Want, c.X)
			return graph.Update{graph.Set(&s.Passed, false), graph.Set(&s.Failures, []string{failure})}, nil
		}
	}
	return graph.Update{graph.Set(&s.Passed, true)}, nil
}

func verdict(_ context.Context, s *State) (graph.Next, error) {
	switch {
	case s.Passed:
		return graph.To("passed"), nil
	case len(s.Failures) < len(guesses[s.Plan]):
		return graph.To("retry"), nil
	}
	return graph.To("give up"), nil
}

func build() *graph.Graph {
	b := graph.New[State]("codeloop")
	b.Output("plan", "code", "failures", "passed")
	b.Node("plan", plan)
	b.Node("write", write)
	b.Node("test", test)
	b.Edge(graph.Start, "plan", "write", "test")
	b.Route("test", verdict, graph.Paths{"retry": "write", "passed": graph.End, "give up": graph.End})
	return b.MustCompile()
}

func main() { nodeworker.Main(build()) }
