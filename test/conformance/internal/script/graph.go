// Package script holds the part of a case that a player may see: the graph and the calls'
// arguments. Decoding checks the format, and leaves it to the engine to judge the graph.
package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/test/conformance/internal/expr"
)

// The kinds of channel.
const (
	LastValue = "last_value"
	Append    = "append"
	Sum       = "sum"
	Max       = "max"
	Merge     = "merge"
	Messages  = "add_messages"
	Fold      = "custom:fold"
	Nest      = "custom:nest"
)

// Graph is a case's graph, or a subgraph.
type Graph struct {
	Channels map[string]string `json:"channels"`
	Nodes    []Node            `json:"nodes"`
	Edges    [][]string        `json:"edges"`
	Joins    []Join            `json:"joins"`
	Routes   []Route           `json:"routes"`
	// Input and Output are nil for all channels.
	Input           []string    `json:"input"`
	Output          []string    `json:"output"`
	InterruptBefore Breakpoints `json:"interrupt_before"`
	InterruptAfter  Breakpoints `json:"interrupt_after"`
	Checkpointer    bool        `json:"checkpointer"`
}

// Node has Ops or a Graph.
type Node struct {
	Name  string `json:"name"`
	Ops   []Op   `json:"ops"`
	Graph *Graph `json:"graph"`
	Defer bool   `json:"defer"`
	Retry *Retry `json:"retry"`
	// Invoked is for LangGraph, where a subgraph can also be invoked by an ordinary node. Callers see no difference.
	Invoked bool `json:"invoked"`
}

// Retry is a node's retry policy.
type Retry struct {
	MaxAttempts uint32 `json:"max_attempts"`
}

// Join is an edge that waits for all of its sources.
type Join struct {
	From []string `json:"from"`
	To   string   `json:"to"`
}

// Route is a router.
type Route struct {
	From string            `json:"from"`
	To   expr.Expr         `json:"to"`
	Map  map[string]string `json:"map"`
}

// Op is one action of a node.
type Op struct {
	When      expr.Expr `json:"when"`
	Write     expr.Expr `json:"write"`
	Goto      expr.Expr `json:"goto"`
	Parent    bool      `json:"parent"`
	Interrupt expr.Expr `json:"interrupt"`
	As        string    `json:"as"`
	Fail      *int      `json:"fail"`
	Fatal     bool      `json:"fatal"`
	Emit      expr.Expr `json:"emit"`
	Sleep     expr.Expr `json:"sleep"`
}

// Breakpoints are node names, or "*" alone.
type Breakpoints []string

// decode refuses unknown keys, and words its errors in terms of the file.
func decode(text []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(target)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errors.New(strings.TrimPrefix(fmt.Sprintf("%q: unexpected %s", mismatch.Field, mismatch.Value), `"": `))
	}
	if err != nil {
		return errors.New(strings.Replace(err.Error(), "json: unknown field", "unknown key", 1))
	}
	return nil
}

// UnmarshalJSON checks the graph's format.
func (g *Graph) UnmarshalJSON(text []byte) error {
	type fields Graph
	*g = Graph{Checkpointer: true}
	if err := decode(text, (*fields)(g)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(g.Channels)) {
		kind := g.Channels[name]
		if !slices.Contains([]string{LastValue, Append, Sum, Max, Merge, Messages, Fold, Nest}, kind) {
			return fmt.Errorf("channel %q has unknown kind %q", name, kind)
		}
	}
	if i := slices.IndexFunc(g.Edges, func(edge []string) bool { return len(edge) != 2 }); i >= 0 {
		return fmt.Errorf("edge %d is not a [from, to] pair", i)
	}
	if i := slices.IndexFunc(g.Routes, func(route Route) bool { return !route.To.Given() }); i >= 0 {
		return fmt.Errorf(`route %d has no "to"`, i)
	}
	return nil
}

// UnmarshalJSON checks the node's format.
func (n *Node) UnmarshalJSON(text []byte) error {
	var label struct{ Name string }
	_ = json.Unmarshal(text, &label) // decode reports whatever is wrong
	type fields Node
	err := decode(text, (*fields)(n))
	switch {
	case err != nil:
	case (n.Ops == nil) == (n.Graph == nil):
		err = errors.New(`it needs either "ops" or "graph"`)
	case n.Retry != nil && n.Retry.MaxAttempts == 0:
		err = errors.New(`"max_attempts" must be at least 1`)
	}
	if err != nil {
		return fmt.Errorf("node %q: %w", label.Name, err)
	}
	return nil
}

// UnmarshalJSON checks that the op does exactly one thing.
func (o *Op) UnmarshalJSON(text []byte) error {
	type fields Op
	*o = Op{As: "answer"}
	if err := decode(text, (*fields)(o)); err != nil {
		return err
	}
	actions := []bool{
		o.Write.Given(), o.Goto.Given(), o.Parent, o.Interrupt.Given(), o.Fail != nil, o.Emit.Given(),
		o.Sleep.Given(),
	}
	count := 0
	for _, given := range actions {
		if given {
			count++
		}
	}
	if count != 1 {
		return errors.New("an op needs exactly one of write, goto, parent, interrupt, fail, emit and sleep")
	}
	return nil
}

// UnmarshalJSON takes a list of names, or "*".
func (b *Breakpoints) UnmarshalJSON(text []byte) error {
	if string(text) == `"*"` {
		*b = Breakpoints{"*"}
		return nil
	}
	if err := json.Unmarshal(text, (*[]string)(b)); err != nil {
		return errors.New(`breakpoints are a list of names, or "*"`)
	}
	return nil
}
