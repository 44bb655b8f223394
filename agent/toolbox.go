package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/tool"
)

// ErrNoThread is the failure of an agent that may need approval, and was run without a thread id.
var ErrNoThread = errors.New("the agent asks for approval, which needs persistence; " +
	"run it with a thread id, since a temporary thread cannot be resumed")

type toolbox struct {
	local map[string]*tool.Tool
	// specs lists the local tools in order.
	specs  []tool.Spec
	remote []string
	// named lists the tools that the agent must have, since a setting names them.
	named []mention
}

type mention struct{ setting, tool string }

func (a *agent) gatherTools() error {
	var all []*tool.Tool
	for _, m := range a.Middleware {
		all = append(all, m.Tools...)
	}
	var problems []error
	a.local = map[string]*tool.Tool{}
	a.remote = slices.Clone(a.RemoteTools)
	for _, t := range append(all, a.Tools...) {
		if err := t.Check(); err != nil {
			problems = append(problems, err)
		} else if a.local[t.Name] != nil || slices.Contains(a.remote, t.Name) {
			problems = append(problems, fmt.Errorf("two tools are named %q", t.Name))
		} else {
			a.local[t.Name] = t
			a.specs = append(a.specs, t.Spec)
		}
	}
	for _, name := range a.remote {
		if spec.CheckToolName(strings.ReplaceAll(name, "*", "_")) != nil {
			const format = "RemoteTools has %q; use up to 64 letters, digits, underscores, hyphens and stars"
			problems = append(problems, fmt.Errorf(format, name))
		}
	}
	a.named = a.mentions()
	for _, m := range a.named {
		if !a.mayHave(m.tool) {
			problems = append(problems, m.missing(append(namesOf(a.specs), a.remote...)))
		}
	}
	return errors.Join(problems...)
}

func (a *agent) mentions() (all []mention) {
	for _, name := range slices.Sorted(maps.Keys(a.Approval)) {
		if !a.Approval[name].Optional {
			all = append(all, mention{"an approval rule", name})
		}
	}
	for _, name := range a.ReturnDirect {
		all = append(all, mention{"ReturnDirect", name})
	}
	for _, m := range a.Middleware {
		for _, name := range m.NamesTools {
			all = append(all, mention{fmt.Sprintf("middleware %q", m.Name), name})
		}
	}
	return all
}

func (b *toolbox) hasTools() bool { return len(b.local)+len(b.remote) > 0 }

// mayHave reports whether the agent has a tool, provided that the mesh has its remote ones.
func (b *toolbox) mayHave(name string) bool {
	if b.local[name] != nil {
		return true
	}
	covers := func(pattern string) bool { return matches(pattern, name) }
	return spec.CheckToolName(name) == nil && slices.ContainsFunc(b.remote, covers)
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // the pattern has been checked
	return matched
}

func namesOf(specs []tool.Spec) []string {
	names := make([]string, len(specs))
	for i, s := range specs {
		names[i] = s.Name
	}
	return names
}

func (m mention) missing(real []string) error {
	return fmt.Errorf("%s names %q, which is no tool; the tools are %s", m.setting, m.tool, spec.List(real))
}

func unknownTool(name string, specs []tool.Spec) tool.Result {
	return tool.Mistake("Error: %s is not a valid tool, try one of [%s].", name, strings.Join(namesOf(specs), ", "))
}

// offered lists the agent's tools. It fails if the run could not keep to the approval rules.
func (a *agent) offered(ctx context.Context) ([]tool.Spec, error) {
	if len(a.Approval) > 0 && graph.Info(ctx).Temporary {
		return nil, graph.Permanent(ErrNoThread)
	}
	specs := slices.Clone(a.specs)
	if len(a.remote) == 0 {
		return specs, nil
	}
	wanted := a.remote
	if slices.ContainsFunc(wanted, func(name string) bool { return strings.Contains(name, "*") }) {
		wanted = nil
	}
	hosted, err := tool.Lookup(ctx, wanted...)
	if err != nil {
		return nil, fmt.Errorf("looking up its remote tools: %w", err)
	}
	names := namesOf(specs)
	for _, pattern := range a.remote {
		found := false
		for _, s := range hosted {
			if !matches(pattern, s.Name) {
				continue
			}
			found = true
			if !slices.Contains(names, s.Name) && (a.output == nil || a.output.checks[s.Name] == nil) {
				specs = append(specs, s)
				names = append(names, s.Name)
			}
		}
		if !found {
			const format = "RemoteTools names %q, but no worker has registered such a tool; see `stepmesh tools`"
			return nil, fmt.Errorf(format, pattern)
		}
	}
	for _, m := range a.named {
		if !slices.Contains(names, m.tool) {
			return nil, graph.Permanent(m.missing(names))
		}
	}
	return specs, nil
}
