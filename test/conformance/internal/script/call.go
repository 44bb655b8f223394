package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/test/conformance/internal/expr"
)

// Script is a case without its expectations.
type Script struct {
	Graph Graph
	Calls []Call
}

// The kinds of call.
const (
	Compile     = "compile"
	Invoke      = "invoke"
	Stream      = "stream"
	GetState    = "get_state"
	UpdateState = "update_state"
	GetHistory  = "get_history"
)

// Call is a call's arguments. An Input or Values of null is nil.
type Call struct {
	Kind   string `json:"call"`
	Thread string `json:"thread"`
	// Inside names the nodes that lead to the subgraph which the call is about.
	Inside []string `json:"inside"`

	Input          json.RawMessage `json:"input"`
	Command        *Command        `json:"command"`
	RecursionLimit uint32          `json:"recursion_limit"`
	Checkpoint     *uint           `json:"checkpoint"`
	FromEdit       bool            `json:"from_edit"`

	Modes     []string `json:"modes"`
	Subgraphs bool     `json:"subgraphs"`
	Ordered   bool     `json:"ordered"`

	Values json.RawMessage `json:"values"`
	AsNode string          `json:"as_node"`

	Before *uint `json:"before"`
	Limit  *uint `json:"limit"`
}

// Command continues a thread. A Resume or Update of null is nil.
type Command struct {
	Resume json.RawMessage `json:"resume"`
	// ResumeMap holds pairs of an interrupt's value and its answer.
	ResumeMap [][]json.RawMessage `json:"resume_map"`
	Update    json.RawMessage     `json:"update"`
	Goto      expr.Expr           `json:"goto"`
}

// UnmarshalJSON checks the call's format. "expect" and "omit" are unknown keys here.
func (c *Call) UnmarshalJSON(text []byte) error {
	type fields Call
	*c = Call{Thread: "main"}
	if err := decode(text, (*fields)(c)); err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	dropNulls(&c.Input, &c.Values)
	if c.Command != nil {
		dropNulls(&c.Command.Resume, &c.Command.Update)
	}
	return nil
}

func dropNulls(fields ...*json.RawMessage) {
	for _, field := range fields {
		if string(*field) == "null" {
			*field = nil
		}
	}
}

func (c *Call) check() error {
	notAPair := func(pair []json.RawMessage) bool { return len(pair) != 2 }
	switch {
	case !slices.Contains([]string{Compile, Invoke, Stream, GetState, UpdateState, GetHistory}, c.Kind):
		return fmt.Errorf("unknown call %q", c.Kind)
	case c.Runs() && (c.Input == nil) == (c.Command == nil):
		return errors.New(`it needs either "input" or "command"`)
	case c.Kind == UpdateState && c.Values == nil:
		return errors.New(`it needs "values", which may be null`)
	case c.Kind == Stream && len(c.Modes) == 0:
		return errors.New(`it needs "modes"`)
	case c.Command != nil && slices.ContainsFunc(c.Command.ResumeMap, notAPair):
		return errors.New(`"resume_map" is a list of [interrupt value, answer] pairs`)
	}
	for _, mode := range c.Modes {
		if !slices.Contains([]string{"values", "updates", "custom"}, mode) {
			return fmt.Errorf("unknown mode %q", mode)
		}
	}
	return nil
}

// Runs reports whether the call starts a run.
func (c *Call) Runs() bool { return c.Kind == Invoke || c.Kind == Stream }
