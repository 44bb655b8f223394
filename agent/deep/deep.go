// Package deep builds agents for long work. A deep agent is an agent with files, with subagents
// that run on any worker, and with ways to keep its context small.
//
//	research := deep.MustNew(agent.Config{Name: "research", Model: model}, deep.Config{Backend: deep.Disk("notes")})
//	nodeworker.Main(research) // serves its subagents too
package deep

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
	"github.com/stepmesh/stepmesh/graph"
)

// Config holds what a deep agent has beyond an agent. The zero value works.
type Config struct {
	// Backend holds the files. The default is [InState].
	Backend Backend
	// Permissions limit the file tools. The first rule that matches applies, and the default allows.
	Permissions []Permission
	// Subagents are offered through the tool `task`, beside one named "general-purpose".
	Subagents []Subagent
	// NoGeneralPurpose leaves that one out.
	NoGeneralPurpose bool
	// Skills lists directories whose subdirectories each hold a SKILL.md. A later one wins a clash.
	Skills []string
	// Memory lists files, such as /AGENTS.md, that go whole into the system prompt.
	Memory []string
}

// State is a deep agent's input and output, for a client.
type State struct {
	agent.State
	Files map[string]*File `json:"files,omitempty" reducer:"merge"`
}

// New builds a deep agent's graph. A worker that serves it serves its subagents too.
func New(base agent.Config, config Config) (*graph.Graph, error) {
	if config.Backend == nil {
		config.Backend = InState()
	}
	if err := errors.Join(checkBackend(config.Backend), checkPaths(config.Memory)); err != nil {
		return nil, fmt.Errorf("agent %q: %w", base.Name, err)
	}
	main := &member{
		Config: base,
		files:  workspace{config.Backend, slices.Clone(config.Permissions)},
		skills: config.Skills,
	}
	t, err := newTeam(main, config)
	if err != nil {
		return nil, fmt.Errorf("agent %q: %w", base.Name, err)
	}
	var extras additions
	if len(t.subagents) > 0 {
		extras.outer = append(extras.outer, t.middleware())
	}
	if len(config.Memory) > 0 {
		extras.inner = append(extras.inner, memory(config.Backend, slices.Clone(config.Memory)))
	}
	return main.build(extras)
}

// MustNew is New for agents that are fixed in source code. It panics on a problem.
func MustNew(base agent.Config, config Config) *graph.Graph {
	g, err := New(base, config)
	if err != nil {
		panic(err)
	}
	return g
}

// member is the main agent or a declared subagent.
type member struct {
	agent.Config
	files  workspace
	skills []string
}

// additions are what only some members have.
type additions struct {
	// outer and inner go around the author's middleware.
	outer, inner []agent.Middleware
	// lastHook, unless nil, runs after all others.
	lastHook agent.Hook
}

func (m *member) build(extras additions) (*graph.Graph, error) {
	var stack []agent.Middleware
	if len(m.skills) > 0 {
		stack = append(stack, skills(m.files.backend, slices.Clone(m.skills)))
	}
	stack = append(stack, agent.Middleware{
		Name:       "FilesystemMiddleware",
		Err:        m.files.check(),
		Tools:      m.files.tools(),
		Channels:   []agent.Channel{Files.Channel()},
		WrapModel:  m.files.previewInput,
		WrapTool:   m.files.offload,
		AfterAgent: extras.lastHook,
	})
	stack = append(stack, extras.outer...)
	stack = append(stack, summarization(m.files.backend))
	config := m.Config
	config.Middleware = slices.Concat(stack, m.Middleware, extras.inner)
	config.Approval = m.files.addRules(m.Approval)
	return agent.New(config)
}

func checkPaths(paths []string) error {
	for _, name := range paths {
		if _, err := filesearch.Clean(name); err != nil {
			return err
		}
	}
	return nil
}
