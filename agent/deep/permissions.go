package deep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/filesearch"
)

// Permission is a rule for the file tools. It goes by a path as the model writes it, not by
// where a link on disk leads.
type Permission struct {
	// Operation is empty for both.
	Operation Operation
	// Paths are globs from the root, such as /secrets/**. Their wildcards match dot files too.
	Paths  []string
	Effect Effect
}

// Operation is what a file tool does.
type Operation string

// The operations. Deleting is writing, and editing is both.
const (
	Read  Operation = "read"
	Write Operation = "write"
)

// Effect is what a [Permission] does.
type Effect string

const (
	// Allow lets the call run.
	Allow Effect = "allow"
	// Deny answers it with an error, and hides the files from listings and searches.
	Deny Effect = "deny"
	// Interrupt asks a person. A search reads such files only if its own path needed approval.
	Interrupt Effect = "interrupt"
)

// workspace is a backend as one agent may use it.
type workspace struct {
	backend     Backend
	permissions []Permission
}

// operations says what each file tool does to its path.
var operations = map[string][]Operation{
	"ls": {Read}, "read_file": {Read}, "glob": {Read}, "grep": {Read},
	"write_file": {Write}, "delete": {Write}, "edit_file": {Read, Write},
}

func (w workspace) check() error {
	if _, sandbox := w.backend.(Sandbox); sandbox && len(w.permissions) > 0 {
		return errors.New("permissions cannot hold back a sandbox's commands; use an approval rule for execute instead")
	}
	for i, p := range w.permissions {
		if !slices.Contains([]Operation{"", Read, Write}, p.Operation) || !slices.Contains([]Effect{Allow, Deny, Interrupt}, p.Effect) || len(p.Paths) == 0 {
			return fmt.Errorf("permission %d needs paths, the operation read or write or none, and the effect allow, deny or interrupt", i+1)
		}
		for _, pattern := range p.Paths {
			if !strings.HasPrefix(pattern, "/") || pattern != "/" && strings.HasSuffix(pattern, "/") || filesearch.CheckPattern(pattern) != nil {
				return fmt.Errorf("permission %d has the path %q; write a glob from the root, such as /notes/**", i+1, pattern)
			}
		}
	}
	return nil
}

func (w workspace) effect(operation Operation, name string) Effect {
	for _, p := range w.permissions {
		if (p.Operation == "" || p.Operation == operation) && slices.ContainsFunc(p.Paths, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }) {
			return p.Effect
		}
	}
	return Allow
}

// verdict is the strictest effect on what a tool would touch at a clean path.
func (w workspace) verdict(ctx context.Context, toolName, name string) (Effect, error) {
	entries := []Entry{{Path: name}}
	if toolName == "delete" && len(w.permissions) > 0 {
		below, err := w.backend.List(ctx, name, true)
		if err != nil {
			return Deny, err
		}
		entries = append(entries, below...)
	}
	strictest := Allow
	for _, entry := range entries {
		for _, operation := range operations[toolName] {
			if effect := w.effect(operation, entry.Path); effect == Deny {
				return Deny, nil
			} else if effect == Interrupt {
				strictest = Interrupt
			}
		}
	}
	return strictest, nil
}

// permitted cleans a tool's path, unless it is denied. Any approval has been given by now.
func (w workspace) permitted(ctx context.Context, toolName, given string) (string, error) {
	name, err := filesearch.Clean(given)
	if err != nil {
		return "", err
	}
	effect, err := w.verdict(ctx, toolName, name)
	if err == nil && effect == Deny {
		err = denied(name)
	}
	return name, err
}

func denied(name string) error { return fmt.Errorf("permission denied for '%s'", name) }

// pathOf decodes the arguments as the tools do, so that both see the same path.
func pathOf(call graph.ToolCall) (string, bool) {
	var file fileArg
	var dir directoryArg
	var err error
	if call.Name == "ls" || call.Name == "glob" || call.Name == "grep" {
		err = json.Unmarshal(call.Args, &dir)
	} else {
		err = json.Unmarshal(call.Args, &file)
	}
	name, bad := filesearch.Clean(file.FilePath + dir.Path)
	return name, err == nil && bad == nil
}

// addRules returns the author's approval rules with those that the permissions need.
func (w workspace) addRules(own agent.Approval) agent.Approval {
	rules := agent.Approval{}
	maps.Copy(rules, own)
	for name, done := range operations {
		if !slices.ContainsFunc(w.permissions, func(p Permission) bool {
			return p.Effect == Interrupt && (p.Operation == "" || slices.Contains(done, p.Operation))
		}) {
			continue
		}
		rule, given := own[name]
		asks, when := given && !rule.Free, rule.When
		rule.Free, rule.When = false, func(ctx context.Context, call graph.ToolCall) (bool, error) {
			if path, valid := pathOf(call); valid {
				// If the backend cannot say what is there, a person decides.
				if effect, err := w.verdict(ctx, name, path); err != nil || effect == Interrupt {
					return true, nil
				}
			}
			if asks && when != nil {
				return when(ctx, call)
			}
			return asks, nil
		}
		rules[name] = rule
	}
	return rules
}
