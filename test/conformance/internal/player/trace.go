package player

import (
	"strconv"
	"strings"
	"sync"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
)

// work is a node with one input. The corpus counts its executions as attempts.
type work struct{ path, input string }

// trace is one case's node executions, as seen from inside the nodes.
type trace struct {
	mu       sync.Mutex
	attempts map[work]int
	steps    map[int][]string
	runs     map[string]int
	fault    error
}

func newTrace() *trace {
	return &trace{attempts: map[work]int{}, steps: map[int][]string{}, runs: map[string]int{}}
}

// begin notes an execution, and returns its attempt number.
func (t *trace) begin(path string, step int, input any) int {
	key := work{path: path, input: canon.Text(canon.Mask(input))}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !strings.Contains(path, "/") {
		t.steps[step] = append(t.steps[step], path)
	}
	t.runs[path]++
	t.attempts[key]++
	return t.attempts[key]
}

// drain returns the `steps` and `runs` of the executions since the last drain.
func (t *trace) drain() (steps, runs canon.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	steps = canon.Object{}
	runs = canon.Object{}
	for step, names := range t.steps {
		steps[strconv.Itoa(step)] = sortedNames(names)
	}
	for path, count := range t.runs {
		runs[path] = canon.Int(count)
	}
	clear(t.steps)
	clear(t.runs)
	return steps, runs
}

// spoil notes a failure that the case did not ask for, so that it cannot pass for a `fail` op.
// It returns the error for the node to fail with.
func (t *trace) spoil(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fault == nil {
		t.fault = err
	}
	return graph.Permanent(err)
}

func (t *trace) spoiled() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.fault
}
