// Package middleware has ready-made middleware for agents. A bad setting is reported when the
// agent is built.
package middleware

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Reaction is what happens when a limit is reached or the retries are used up.
type Reaction string

const (
	// Continue puts a message in the place of the call, and goes on.
	Continue Reaction = "continue"
	// End ends the run with a message that says why.
	End Reaction = "end"
	// Fail fails the run.
	Fail Reaction = "error"
)

func (r Reaction) among(allowed ...Reaction) error {
	if r != "" && !slices.Contains(allowed, r) {
		return fmt.Errorf("the reaction %q is not one of %q", r, allowed)
	}
	return nil
}

// Limit caps a number of calls. A run starts with each input and each resume. 0 is no limit.
type Limit struct {
	Thread, Run int
	Then        Reaction
}

func (l Limit) check(allowed ...Reaction) error {
	switch {
	case l.Thread < 0 || l.Run < 0 || l.Thread+l.Run == 0:
		return errors.New("it needs a positive Thread or Run limit")
	case l.Thread > 0 && l.Run > l.Thread:
		return errors.New("its Run limit is above its Thread limit")
	}
	return l.Then.among(allowed...)
}

// reached names the limits that allow no further call.
func (l Limit) reached(c count) string {
	var limits []string
	if l.Thread > 0 && c.Thread >= l.Thread {
		limits = append(limits, fmt.Sprintf("thread limit (%d/%d)", c.Thread, l.Thread))
	}
	if l.Run > 0 && c.Run >= l.Run {
		limits = append(limits, fmt.Sprintf("run limit (%d/%d)", c.Run, l.Run))
	}
	return strings.Join(limits, ", ")
}

type count struct {
	Thread int    `json:"thread"`
	Run    int    `json:"run"`
	RunID  string `json:"run_id"`
}

func (c count) next() count { return count{c.Thread + 1, c.Run + 1, c.RunID} }

func counter(name string) agent.Key[count] {
	return agent.Key[count]{Name: name, Reducer: "overwrite", Private: true}
}

func countSoFar(ctx context.Context, key agent.Key[count]) (count, error) {
	c, err := key.Get(ctx)
	if run := graph.Info(ctx).RunID; c.RunID != run {
		c.Run = 0
		c.RunID = run
	}
	return c, err
}

// ModelCallLimit checks a limit before each model call. Its reactions are End, the default, and Fail.
func ModelCallLimit(limit Limit) agent.Middleware {
	key := counter("model_call_count")
	return agent.Middleware{
		Name:      "ModelCallLimitMiddleware",
		Err:       limit.check(End, Fail),
		Channels:  []agent.Channel{key.Channel()},
		CanJumpTo: []agent.Jump{agent.ToEnd},
		BeforeModel: func(ctx context.Context, _ []graph.Message) (graph.Update, error) {
			c, err := countSoFar(ctx, key)
			reached := limit.reached(c)
			if err != nil || reached == "" {
				return nil, err
			}
			text := "Model call limits exceeded: " + reached
			if limit.Then == Fail {
				return nil, graph.Permanent(errors.New(text))
			}
			return graph.Update{agent.Append(agent.Assistant(text)), agent.JumpTo(agent.ToEnd)}, nil
		},
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			c, err := countSoFar(ctx, key)
			if err != nil {
				return agent.Reply{}, err
			}
			if err := agent.Write(ctx, key.Set(c.next())); err != nil {
				return agent.Reply{}, err
			}
			return next(ctx, call)
		},
	}
}

// ToolCallLimit limits the calls of one tool, or of all if name is empty. Continue, the default,
// answers the calls over the limit with errors and runs the rest. End runs none of that reply.
func ToolCallLimit(name string, limit Limit) agent.Middleware {
	var suffix string
	var named []string
	if name != "" {
		suffix = "[" + name + "]"
		named = []string{name}
	}
	key := counter("tool_call_count" + suffix)
	return agent.Middleware{
		Name:       "ToolCallLimitMiddleware" + suffix,
		Err:        limit.check(Continue, End, Fail),
		Channels:   []agent.Channel{key.Channel()},
		CanJumpTo:  []agent.Jump{agent.ToEnd},
		NamesTools: named,
		AfterModel: func(ctx context.Context, messages []graph.Message) (graph.Update, error) {
			c, err := countSoFar(ctx, key)
			if err != nil {
				return nil, err
			}
			calls := conversation.Pending(messages)
			var over []graph.ToolCall
			for _, call := range calls {
				if name != "" && call.Name != name {
					continue
				}
				if limit.reached(c) == "" {
					c = c.next()
				} else {
					over = append(over, call)
				}
			}
			text := "Tool call limits exceeded: " + limit.reached(c)
			switch {
			case len(over) == 0:
				return graph.Update{key.Set(c)}, nil
			case limit.Then == Fail:
				return nil, graph.Permanent(errors.New(text))
			case limit.Then == End:
				answers := append(refuse(calls, text+". The call did not run."), agent.Assistant(text))
				return graph.Update{agent.Append(answers...), agent.JumpTo(agent.ToEnd)}, nil
			}
			answers := refuse(over, text+". The call did not run. Do not make it again.")
			return graph.Update{key.Set(c), agent.Append(answers...)}, nil
		},
	}
}

func refuse(calls []graph.ToolCall, reason string) (answers []graph.Message) {
	for _, call := range calls {
		answers = append(answers, agent.Answer(call, tool.Mistake("Error: %s", reason)))
	}
	return answers
}
