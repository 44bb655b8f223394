package superstep

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
)

// Verdict says what a run does after a superstep.
type Verdict int

// The verdicts.
const (
	Continue Verdict = iota
	Done
	Breakpoint
	OutOfSteps
)

// Bounds are what can stop a run that still has tasks.
type Bounds struct {
	// Stop is the last superstep that may run.
	Stop          int64
	Before, After []string
}

// Stop is the last superstep that a run may take when it starts from c, which for new input is
// the checkpoint before the input's own.
func Stop(c *Checkpoint, recursionLimit uint32) int64 { return c.Step + int64(recursionLimit) + 2 }

// Judge looks at the checkpoint c that the tasks in ran led to, and the tasks that follow it.
func Judge(g *spec.Graph, c *Checkpoint, ran, next []Task, bounds Bounds) Verdict {
	switch {
	case hits(g, bounds.After, ran):
		return Breakpoint
	case c.Step >= bounds.Stop:
		return OutOfSteps
	case len(next) == 0:
		return Done
	case hits(g, bounds.Before, next):
		return Breakpoint
	}
	return Continue
}

func hits(g *spec.Graph, breakpoints []string, tasks []Task) bool {
	everywhere := slices.Contains(breakpoints, spec.Everywhere)
	return len(breakpoints) > 0 && slices.ContainsFunc(tasks, func(t Task) bool {
		visible := t.Node != spec.Start && !g.Nodes[t.Node].Spec.GetHidden()
		return everywhere && visible || slices.Contains(breakpoints, t.Node)
	})
}
