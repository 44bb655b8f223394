package superstep_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// TestTranscripts runs the stories in testdata. Pass -rewrite to regenerate their output.
//
//	graph                              defines the graph, as parseGraph describes
//	input [limit=N before=X after=X]   starts a run with the writes of "caller", and runs the entry node
//	continue [limit=N ...]             starts a run from the checkpoint
//	step                               finishes the pending tasks, with the results that parseResults describes
//	close                              ends the superstep with only the tasks that are listed
//	update [as=NODE], amend            apply the result of "caller"
//	fork, forget, missing              call the function of that name
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &story{c: superstep.Empty()}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "graph" {
				s.g = parseGraph(t, d.Input)
				return "ok"
			}
			s.out.Reset()
			old := s.c
			before := s.describe(s.c)
			s.do(t, d)
			if after := s.describe(old); after != before {
				d.Fatalf(t, "the earlier checkpoint changed from\n%s\nto\n%s", before, after)
			}
			return s.out.String()
		})
	})
}

type story struct {
	g      *spec.Graph
	c      *superstep.Checkpoint
	bounds superstep.Bounds
	out    strings.Builder
}

func (s *story) do(t *testing.T, d *datadriven.TestData) {
	results, reduced := parseResults(t, d.Input)
	caller := results["caller"]
	if caller == nil {
		caller = &superstep.Result{}
	}
	switch d.Cmd {
	case "input":
		s.bound(t, d)
		var warnings []string
		s.c, warnings = superstep.Accept(s.g, s.c, caller.Writes)
		s.list("warning", warnings...)
		s.step(results, reduced)
	case "continue":
		s.bound(t, d)
		s.list("stop", fmt.Sprint(s.bounds.Stop))
	case "step":
		s.step(results, reduced)
	case "close":
		tasks := superstep.Plan(s.g, s.c)
		s.adopt(superstep.Close(s.g, s.c, tasks, s.inOrder(tasks, results, false), reduced))
	case "update":
		var named string
		d.MaybeScanArgs(t, "as", &named)
		node, err := superstep.Updater(s.g, s.c, named)
		if err != nil {
			s.adopt(superstep.Transition{}, err)
			return
		}
		caller.Node = node.Spec.GetName()
		s.list("as", caller.Node)
		s.adopt(superstep.Update(s.g, s.c, []*superstep.Result{caller}, reduced))
	case "amend":
		s.adopt(superstep.Amend(s.g, s.c, caller, reduced))
	case "fork":
		s.adopt(superstep.Transition{Checkpoint: superstep.Fork(s.c)}, nil)
	case "forget":
		s.adopt(superstep.Transition{Checkpoint: superstep.Forget(s.g, s.c)}, nil)
	case "missing":
		nodes, joins, channels := superstep.Missing(s.g, s.c)
		fmt.Fprintf(&s.out, "nodes: %v\njoins: %v\nchannels: %v\n", nodes, joins, channels)
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}
}

func (s *story) bound(t *testing.T, d *datadriven.TestData) {
	limit := spec.DefaultRecursionLimit
	s.bounds = superstep.Bounds{}
	d.MaybeScanArgs(t, "limit", &limit)
	d.MaybeScanArgs(t, "before", &s.bounds.Before)
	d.MaybeScanArgs(t, "after", &s.bounds.After)
	s.bounds.Stop = superstep.Stop(s.c, uint32(limit))
}

func (s *story) step(results map[string]*superstep.Result, reduced superstep.Values) {
	tasks := superstep.Plan(s.g, s.c)
	if !s.adopt(superstep.Step(s.g, s.c, tasks, s.inOrder(tasks, results, true), reduced)) {
		return
	}
	if verdict := superstep.Judge(s.g, s.c, tasks, superstep.Plan(s.g, s.c), s.bounds); verdict != superstep.Continue {
		s.list("verdict", map[superstep.Verdict]string{
			superstep.Done:       "done",
			superstep.Breakpoint: "breakpoint",
			superstep.OutOfSteps: "out of steps",
		}[verdict])
	}
}

func (s *story) inOrder(
	tasks []superstep.Task,
	byLabel map[string]*superstep.Result,
	finishAll bool,
) []*superstep.Result {
	results := make([]*superstep.Result, len(tasks))
	for i, task := range tasks {
		results[i] = byLabel[label(task)]
		if results[i] == nil && finishAll {
			results[i] = &superstep.Result{}
		}
		if results[i] != nil {
			results[i].Node = task.Node
		}
		if results[i] != nil && task.Node == spec.Start {
			results[i].Writes = s.c.Input
		}
	}
	return results
}

// adopt prints a transition, and moves on to its checkpoint if it has one.
func (s *story) adopt(transition superstep.Transition, err error) bool {
	if err != nil {
		s.list("error", fmt.Sprintf("%s: %v", strings.TrimPrefix(fault.Of(err).GetCode().String(), "ERROR_CODE_"), err))
	}
	for _, need := range transition.Needs {
		old := "nothing"
		if need.Old != nil {
			old = string(need.Old.Bytes())
		}
		s.list("needs", fmt.Sprintf("%s from %s with %s", need.Channel, old, texts(need.Writes)))
	}
	if transition.Checkpoint == nil {
		return false
	}
	s.c = transition.Checkpoint
	s.list("warning", transition.Warnings...)
	s.out.WriteString(s.describe(s.c))
	return true
}

func (s *story) list(heading string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(&s.out, "%s: %s\n", heading, line)
	}
}

func (s *story) describe(c *superstep.Checkpoint) string {
	var state, next, waiting []string
	for _, channel := range s.g.Spec.GetChannels() {
		if v := superstep.Read(channel, c.Values); v != nil {
			state = append(state, channel.GetName()+"="+string(v.Bytes()))
		}
	}
	for _, task := range superstep.Plan(s.g, c) {
		next = append(next, label(task))
		if task.Send >= 0 {
			next[len(next)-1] += "(" + string(task.Arg.Bytes()) + ")"
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.Joins)) {
		waiting = append(waiting, fmt.Sprint(key, " has ", c.Joins[key].Seen))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Deferred)) {
		if !c.Deferred[name] {
			waiting = append(waiting, name+" is deferred")
		}
	}
	text := fmt.Sprintf("%s checkpoint at step %d\n", c.Source, c.Step)
	for _, line := range [][2]string{
		{"state", strings.Join(state, " ")},
		{"waiting", strings.Join(waiting, ", ")},
		{"next", strings.Join(next, " ")},
	} {
		if line[1] != "" {
			text += line[0] + ": " + line[1] + "\n"
		}
	}
	return text
}

func label(task superstep.Task) string {
	if task.Send < 0 {
		return task.Node
	}
	return task.Node + "#" + strconv.Itoa(task.Send)
}

func texts(writes []reduce.Write) (all []string) {
	for _, w := range writes {
		all = append(all, string(w.Value.Bytes()))
	}
	return all
}
