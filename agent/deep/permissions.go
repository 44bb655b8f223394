package deep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
	"github.com/stepmesh/stepmesh/graph"
)

// Permission is a rule for the file tools. On a [Disk], a file gets the strictest effect of its
// path, of where its links lead, and of that path in any case.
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
		knownOperation := slices.Contains([]Operation{"", Read, Write}, p.Operation)
		knownEffect := slices.Contains([]Effect{Allow, Deny, Interrupt}, p.Effect)
		if !knownOperation || !knownEffect || len(p.Paths) == 0 {
			return fmt.Errorf("permission %d needs paths, the operation read or write or none, "+
				"and the effect allow, deny or interrupt", i+1)
		}
		for _, pattern := range p.Paths {
			if pattern != path.Join("/", pattern) || filesearch.CheckPattern(pattern) != nil {
				const format = "permission %d has the path %q; write a glob from the root, such as /notes/**"
				return fmt.Errorf(format, i+1, pattern)
			}
		}
	}
	return nil
}

// linked is a backend in which a file may have several names.
type linked interface {
	// resolve follows the links in a clean path. It gives "" for a path that is on no disk.
	resolve(name string) string
}

func resolveIn(backend Backend, name string) string {
	if l, ok := backend.(linked); ok {
		return l.resolve(name)
	}
	return ""
}

// folded is equal for names that the disks of macOS or Windows take for the same.
func folded(name string) string { return norm.NFC.String(cases.Fold().String(name)) }

func verbatim(name string) string { return name }

func (w workspace) effect(operation Operation, name string) Effect {
	if len(w.permissions) == 0 {
		return Allow
	}
	effect := w.firstMatch(operation, name, verbatim)
	if target := resolveIn(w.backend, name); target != "" {
		effect = strictest(
			effect,
			w.firstMatch(operation, name, folded),
			w.firstMatch(operation, target, verbatim),
			w.firstMatch(operation, target, folded),
		)
	}
	return effect
}

func (w workspace) firstMatch(operation Operation, name string, spell func(string) string) Effect {
	name = spell(name)
	matches := func(pattern string) bool { return doublestar.MatchUnvalidated(spell(pattern), name) }
	for _, p := range w.permissions {
		if (p.Operation == "" || p.Operation == operation) && slices.ContainsFunc(p.Paths, matches) {
			return p.Effect
		}
	}
	return Allow
}

func strictest(effects ...Effect) Effect {
	for _, effect := range []Effect{Deny, Interrupt} {
		if slices.Contains(effects, effect) {
			return effect
		}
	}
	return Allow
}

// verdict is the strictest effect on what a tool would touch at a clean path.
func (w workspace) verdict(ctx context.Context, toolName, name string) (Effect, error) {
	entries := []Entry{{Path: name}}
	if toolName == "delete" && len(w.permissions) > 0 {
		below, err := w.backend.List(ctx, name, allBelow)
		if err != nil {
			return Deny, err
		}
		entries = append(entries, below...)
	}
	effect := Allow
	for _, entry := range entries {
		for _, operation := range operations[toolName] {
			effect = strictest(effect, w.effect(operation, entry.Path))
		}
	}
	return effect, nil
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
		interrupts := func(p Permission) bool {
			return p.Effect == Interrupt && (p.Operation == "" || slices.Contains(done, p.Operation))
		}
		if !slices.ContainsFunc(w.permissions, interrupts) {
			continue
		}
		rule, given := own[name]
		asks := given && !rule.Free
		when := rule.When
		rule.Free = false
		rule.When = func(ctx context.Context, call graph.ToolCall) (bool, error) {
			if target, valid := pathOf(call); valid {
				// If the backend cannot say what is there, a person decides.
				if effect, err := w.verdict(ctx, name, target); err != nil || effect == Interrupt {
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
