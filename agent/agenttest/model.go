// Package agenttest has models for tests and demonstrations, which need no key and no network.
//
//	model := agenttest.Script(
//		agenttest.Call("lookup_order", `{"order_id": "A1"}`),
//		agenttest.Say("A1 has shipped."),
//	)
package agenttest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
)

// Model chooses each reply from the request alone, so it behaves the same when tasks spread over
// processes or run again. Like a real provider, it streams its text, and refuses a conversation
// whose tool calls and results do not pair up.
type Model struct {
	// Traits is what the model says of itself.
	Traits agent.Profile

	choose   func(context.Context, agent.Request) (agent.Reply, error)
	mu       sync.Mutex
	requests []agent.Request
}

// Func makes a model of a function.
func Func(choose func(ctx context.Context, request agent.Request) (agent.Reply, error)) *Model {
	return &Model{Traits: agent.Profile{Provider: "scripted", Name: "scripted"}, choose: choose}
}

// Script makes a model that gives reply n to a conversation with n messages of its own. The
// count goes on over the turns of a thread. Past the last reply, it fails.
func Script(replies ...agent.Reply) *Model {
	return Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
		n := 0
		for _, m := range request.Messages {
			if m.Role == agent.RoleAssistant {
				n++
			}
		}
		if n >= len(replies) {
			err := fmt.Errorf("the script has %d replies, and was asked for reply %d", len(replies), n+1)
			return agent.Reply{}, graph.Permanent(err)
		}
		return replies[n], nil
	})
}

// Say is a reply of plain text.
func Say(text string) agent.Reply { return agent.Reply{Text: text, StopReason: agent.StopEnd} }

// Call is a reply that calls a tool. Arguments that are no JSON object make an unparsable call.
func Call(name, args string) agent.Reply { return CallWithID("", name, args) }

// CallWithID is [Call] with a chosen id.
func CallWithID(id, name, args string) agent.Reply {
	reply := agent.Reply{StopReason: agent.StopToolCalls}
	if err := json.Unmarshal([]byte(args), new(map[string]json.RawMessage)); err != nil {
		reply.InvalidToolCalls = []graph.InvalidToolCall{{ID: id, Name: name, Args: args, Error: err.Error()}}
	} else {
		reply.ToolCalls = []graph.ToolCall{{ID: id, Name: name, Args: json.RawMessage(args)}}
	}
	return reply
}

// Together makes one reply of several, for parallel calls.
func Together(replies ...agent.Reply) (all agent.Reply) {
	for _, r := range replies {
		all.Text += r.Text
		all.StopReason = r.StopReason
		all.ToolCalls = append(all.ToolCalls, r.ToolCalls...)
		all.InvalidToolCalls = append(all.InvalidToolCalls, r.InvalidToolCalls...)
	}
	return all
}

// Profile returns Traits.
func (m *Model) Profile() agent.Profile { return m.Traits }

// Requests returns what the model has been asked in this process. It keeps the last 1,000.
func (m *Model) Requests() []agent.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Generate implements agent.Model.
func (m *Model) Generate(ctx context.Context, request agent.Request) (agent.Reply, error) {
	const kept = 1000
	m.mu.Lock()
	m.requests = append(m.requests, request)
	if len(m.requests) > kept {
		m.requests = m.requests[1:]
	}
	m.mu.Unlock()
	if err := checkPairs(request.Messages); err != nil {
		return agent.Reply{}, graph.Permanent(err)
	}
	reply, err := m.choose(ctx, request)
	if err != nil {
		return agent.Reply{}, err
	}
	reply.ToolCalls = slices.Clone(reply.ToolCalls)
	reply.InvalidToolCalls = slices.Clone(reply.InvalidToolCalls)
	for i := range reply.ToolCalls {
		nameCall(&reply.ToolCalls[i].ID, len(request.Messages), i)
	}
	for i := range reply.InvalidToolCalls {
		nameCall(&reply.InvalidToolCalls[i].ID, len(request.Messages), len(reply.ToolCalls)+i)
	}
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		if request.OnToken != nil && word != "" {
			if err := request.OnToken(word); err != nil {
				return agent.Reply{}, err
			}
		}
	}
	return reply, nil
}

func nameCall(id *string, message, position int) {
	if *id == "" {
		*id = fmt.Sprintf("call_%d_%d", message, position)
	}
}

func checkPairs(messages []graph.Message) error {
	var open []string
	for _, m := range messages {
		if m.Role == agent.RoleTool {
			i := slices.Index(open, m.ToolCallID)
			if i < 0 {
				return fmt.Errorf("the result for %q follows no such tool call", m.ToolCallID)
			}
			open = slices.Delete(open, i, i+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.ToolCalls {
			open = append(open, call.ID)
		}
		for _, call := range m.InvalidToolCalls() {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the tool call %q has no result", open[0])
	}
	return nil
}
