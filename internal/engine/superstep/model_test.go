package superstep_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
)

// model follows test/conformance/SEMANTICS.md in the plainest way. It shares nothing with the engine.
type model struct {
	nodes    []string
	edges    map[string][]string
	deferred map[string]bool
	joins    []*modelJoin

	// ready nodes run in the next superstep, and waiting ones are deferred.
	ready, waiting map[string]bool
	sends, log     []string
}

type modelJoin struct {
	sources []string
	target  string
	seen    map[string]bool
	ready   bool
}

// deed is what one task did.
type deed struct {
	node, entry  string
	gotos, sends []string
}

func (m *model) tasks() []string {
	named := maps.Clone(m.ready)
	for _, join := range m.joins {
		if join.ready {
			named[join.target] = true
		}
	}
	return append(slices.Sorted(maps.Keys(named)), m.sends...)
}

// drop forgets the pending tasks, and the joins that started them.
func (m *model) drop() {
	m.ready = map[string]bool{}
	m.sends = nil
	for _, join := range m.joins {
		if join.ready {
			join.seen = map[string]bool{}
			join.ready = false
		}
	}
}

// supersede forgets the pending tasks that a state update replaces.
func (m *model) supersede() {
	m.sends = nil
	maps.DeleteFunc(m.ready, func(name string, _ bool) bool { return !m.deferred[name] })
}

func (m *model) apply(deeds []deed) {
	started := false
	for _, d := range deeds {
		m.log = append(m.log, d.entry)
		m.sends = append(m.sends, d.sends...)
		for _, name := range slices.Concat(m.edges[d.node], d.gotos) {
			if m.deferred[name] {
				m.waiting[name] = true
				delete(m.ready, name)
			} else {
				m.ready[name] = true
				started = true
			}
		}
		for _, join := range m.joins {
			if slices.Contains(join.sources, d.node) && !join.seen[d.node] {
				join.seen[d.node] = true
				if len(join.seen) == len(join.sources) && !m.deferred[join.target] {
					join.ready = true
					started = true
				}
			}
		}
	}
	if started {
		return
	}
	maps.Copy(m.ready, m.waiting)
	clear(m.waiting)
	for _, join := range m.joins {
		join.ready = len(join.seen) == len(join.sources)
	}
}

func (m *model) pick(r *rand.Rand, n int) (names []string) {
	for _, i := range r.Perm(len(m.nodes))[:min(n, len(m.nodes))] {
		names = append(names, m.nodes[i])
	}
	return names
}

// randomModel also returns its graph, for parseGraph.
func randomModel(r *rand.Rand) (*model, string) {
	m := &model{
		nodes: []string{"b", "Z", "n10", "n2", "é", "a"}[:2+r.IntN(5)],
		edges: map[string][]string{}, deferred: map[string]bool{}, ready: map[string]bool{}, waiting: map[string]bool{},
	}
	m.edges[spec.Start] = m.pick(r, 1+r.IntN(2))
	text := fmt.Sprintf("channel log append =[]\nedge %s -> %s\n", spec.Start, strings.Join(m.edges[spec.Start], " "))
	for _, name := range m.nodes {
		m.edges[name] = m.pick(r, r.IntN(5)/2)
		m.deferred[name] = r.IntN(4) == 0
		text += fmt.Sprintf("edge %s -> %s\n", name, strings.Join(m.edges[name], " "))
		if m.deferred[name] {
			text += "defer " + name + "\n"
		}
	}
	for range r.IntN(4) {
		join := &modelJoin{sources: m.pick(r, 1+r.IntN(3)), target: m.pick(r, 1)[0], seen: map[string]bool{}}
		m.joins = append(m.joins, join)
		text += fmt.Sprintf("join %s -> %s\n", strings.Join(join.sources, " "), join.target)
	}
	return m, text
}

// act makes up what a node does, for the model and for the engine.
func (m *model) act(t *testing.T, r *rand.Rand, node string) (deed, *superstep.Result) {
	d := deed{node, fmt.Sprint(r.IntN(1000)), m.pick(r, r.IntN(4)/3), m.pick(r, r.IntN(8)/7*2)}
	text := fmt.Sprintf("task writes log [%s]\ntask goto %s\n", d.entry, strings.Join(d.gotos, " "))
	for _, target := range d.sends {
		text += "task sends " + target + " null\n"
	}
	results, _ := parseResults(t, text)
	results["task"].Node = node
	return d, results["task"]
}

func TestRandomGraphsAgainstModel(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		m, text := randomModel(r)
		g := parseGraph(t, text)
		c := superstep.Empty()
		for move := range 30 {
			transition, err := makeMove(t, r, m, g, c)
			if err != nil {
				t.Fatalf("seed %d, move %d: %v", seed, move, err)
			}
			c = transition.Checkpoint
			var next []string
			for _, task := range superstep.Plan(g, c) {
				next = append(next, task.Node)
			}
			got := fmt.Sprint(next, " ", string(c.Values["log"].Bytes()))
			if want := fmt.Sprint(m.tasks(), " [", strings.Join(m.log, ","), "]"); got != want {
				t.Fatalf("seed %d, move %d (%s):\ngot  %s\nwant %s\non\n%s", seed, move, c.Source, got, want, text)
			}
		}
	}
}

// makeMove gives both sides new input, a state update, or a superstep that may be closed early.
func makeMove(
	t *testing.T,
	r *rand.Rand,
	m *model,
	g *spec.Graph,
	c *superstep.Checkpoint,
) (superstep.Transition, error) {
	roll := r.IntN(10)
	pending := m.tasks()
	switch {
	case roll == 0 || len(pending) == 0:
		d, result := m.act(t, r, spec.Start)
		m.drop()
		m.apply([]deed{d})
		c, _ = superstep.Accept(g, c, result.Writes)
		result.Writes = c.Input
		return superstep.Step(g, c, superstep.Plan(g, c), []*superstep.Result{result}, nil)
	case roll == 1:
		d, result := m.act(t, r, m.pick(r, 1)[0])
		m.supersede()
		m.apply([]deed{d})
		return superstep.Update(g, c, []*superstep.Result{result}, nil)
	}
	var deeds []deed
	results := make([]*superstep.Result, len(pending))
	end := superstep.Step
	for i, node := range pending {
		if roll == 2 && r.IntN(2) == 0 {
			end = superstep.Close
			continue
		}
		var d deed
		d, results[i] = m.act(t, r, node)
		deeds = append(deeds, d)
	}
	m.drop()
	m.apply(deeds)
	return end(g, c, superstep.Plan(g, c), results, nil)
}
