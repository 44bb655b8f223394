package deep

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// Subagent does a piece of work in a context of its own, as a child run, and reports back.
type Subagent struct {
	// Name and Description tell the main agent when to use it. Both are required.
	Name, Description string
	// Graph, unless nil, is the subagent, and the fields below are not used. It needs the key `messages`.
	Graph *graph.Graph

	System string
	// Model, Approval, Permissions and Pool are the main agent's unless they are given. So are
	// the tools, unless Tools or RemoteTools is.
	Model       agent.Model
	Tools       []*tool.Tool
	RemoteTools []string
	Approval    agent.Approval
	Permissions []Permission
	Pool        string
	// These are its own.
	Middleware []agent.Middleware
	Response   agent.Response
	Skills     []string
}

const (
	generalPurpose = "general-purpose"
	subagentPrompt = "You do one piece of work for another agent, which sees only your last message. " +
		"Finish the work, and then give a complete and concise report."
)

// team is the main agent's subagents.
type team struct {
	subagents []Subagent
	// inputs has, by a subagent's name, the keys that its graph takes.
	inputs map[string]map[string]bool
	// shared lists the keys, beside the files, that go to a subagent and come back.
	shared []agent.Channel
	// asks says that a declared subagent may need approval.
	asks bool
}

func newTeam(main *member, config Config) (*team, error) {
	t := &team{subagents: slices.Clone(config.Subagents), shared: sharedChannels(main.Config)}
	if !config.NoGeneralPurpose && t.find(generalPurpose) == nil {
		t.subagents = slices.Insert(t.subagents, 0, Subagent{
			Name:        generalPurpose,
			Skills:      config.Skills,
			Description: "Has your own tools. Use it for any self-contained work of many steps.",
		})
	}
	members := make([]*member, len(t.subagents))
	withMainRules := []*member{main}
	for i, s := range t.subagents {
		switch {
		case s.Name == "" || s.Description == "" || t.find(s.Name) != &t.subagents[i]:
			return nil, fmt.Errorf("subagent %q needs a Name of its own and a Description", s.Name)
		case s.Graph != nil && !inputsOf(s.Graph)[agent.Messages.Name]:
			return nil, fmt.Errorf("the graph of subagent %q takes no input `messages`", s.Name)
		case s.Graph == nil:
			members[i] = t.declare(main, s)
			if s.Approval == nil {
				withMainRules = append(withMainRules, members[i])
			}
		}
	}
	shareRules(main.Approval, withMainRules)
	for i, m := range members {
		if m == nil {
			continue
		}
		var err error
		t.subagents[i].Graph, err = m.build(additions{lastHook: writeReport})
		if err != nil {
			return nil, err
		}
		for _, rule := range m.files.addRules(m.Approval) {
			t.asks = t.asks || !rule.Free
		}
	}
	t.inputs = map[string]map[string]bool{}
	for _, s := range t.subagents {
		t.inputs[s.Name] = inputsOf(s.Graph)
	}
	return t, nil
}

func (t *team) find(name string) *Subagent {
	if i := slices.IndexFunc(t.subagents, func(s Subagent) bool { return s.Name == name }); i >= 0 {
		return &t.subagents[i]
	}
	return nil
}

// inputsOf is the set of keys that a graph's input may write.
func inputsOf(g *graph.Graph) map[string]bool {
	shape := g.Program().Spec
	inputs := map[string]bool{}
	for _, c := range shape.GetChannels() {
		inputs[c.GetName()] = shape.GetInput() == nil || slices.Contains(shape.GetInput().GetChannels(), c.GetName())
	}
	return inputs
}

func sharedChannels(config agent.Config) (shared []agent.Channel) {
	all := slices.Clone(config.Channels)
	for _, m := range config.Middleware {
		all = append(all, m.Channels...)
	}
	skipped := []string{agent.Messages.Name, agent.StructuredResponse.Name, "todos", Files.Name}
	for _, c := range all {
		if !c.Private && !slices.Contains(skipped, c.Name) {
			shared = append(shared, c)
			skipped = append(skipped, c.Name)
		}
	}
	return shared
}

func (t *team) declare(main *member, s Subagent) *member {
	m := &member{files: main.files, skills: s.Skills, Config: agent.Config{
		Name:         main.Name + "." + s.Name,
		Model:        s.Model,
		System:       cmp.Or(s.System, subagentPrompt),
		Tools:        s.Tools,
		RemoteTools:  s.RemoteTools,
		Approval:     s.Approval,
		Response:     s.Response,
		Middleware:   s.Middleware,
		Channels:     append([]agent.Channel{reportKey.Channel(), fingerprintsKey.Channel()}, t.shared...),
		Output:       []string{reportKey.Name},
		Pool:         cmp.Or(s.Pool, main.Pool),
		Revision:     main.Revision,
		Tasks:        main.Tasks,
		ModelOptions: main.ModelOptions,
		ToolOptions:  main.ToolOptions,
	}}
	if s.Model == nil {
		m.Model = main.Model
	}
	if s.Tools == nil && s.RemoteTools == nil {
		m.Tools = main.Tools
		m.RemoteTools = main.RemoteTools
	}
	if s.Permissions != nil {
		m.files.permissions = slices.Clone(s.Permissions)
	}
	for _, c := range t.shared {
		m.Output = append(m.Output, c.Name)
	}
	return m
}

// shareRules gives all the rules to each member, of which the first is the main agent. A rule stays
// required in one member, so that a misspelt tool is found, and is optional in the others. That member
// is the first that names the tool, or else the first whose pattern covers it, or else the main agent.
func shareRules(rules agent.Approval, members []*member) {
	for _, m := range members {
		m.Approval = maps.Clone(rules)
	}
	for name, rule := range rules {
		owner := slices.IndexFunc(members, func(m *member) bool { return m.names(name) })
		if owner < 0 {
			owner = slices.IndexFunc(members, func(m *member) bool { return m.covers(name) })
		}
		if owner < 0 {
			owner = 0
		}
		rule.Optional = true
		for i, m := range members {
			if i != owner {
				m.Approval[name] = rule
			}
		}
	}
}

func (m *member) names(name string) bool {
	tools := slices.Clone(m.Tools)
	for _, middleware := range m.Middleware {
		tools = append(tools, middleware.Tools...)
	}
	return name == taskTool || operations[name] != nil || slices.Contains(m.RemoteTools, name) ||
		slices.ContainsFunc(tools, func(t *tool.Tool) bool { return t != nil && t.Name == name })
}

func (m *member) covers(name string) bool {
	return slices.ContainsFunc(m.RemoteTools, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
