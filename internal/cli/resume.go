package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

type resumeCommand struct {
	Thread    string   `arg:"" help:"The thread's id."`
	Value     string   `arg:"" optional:"" help:"The answer to the only open question: JSON, @FILE or -."`
	ValueFlag string   `name:"value" placeholder:"JSON" help:"The answer, as a flag."`
	Answer    []string `sep:"none" placeholder:"ID=JSON" help:"An answer by interrupt id. Repeat it for each."`
	Update    string   `placeholder:"JSON" help:"Writes to apply before the pending tasks run."`
	Goto      []string `placeholder:"NODE" help:"Nodes to run beside the pending tasks."`
	decisionFlags
	runFlags
}

func (c *resumeCommand) Run(ctx context.Context, s *session) error {
	value := cmp.Or(c.Value, c.ValueFlag)
	if c.Value != "" && c.ValueFlag != "" || value != "" && len(c.Answer) > 0 {
		return usagef("answer in one way only: with an argument, with --value, or with --answer")
	}
	request, err := c.request(s)
	if err != nil {
		return err
	}
	answer, err := s.readJSON("the answer", value)
	if err != nil {
		return err
	}
	update, err := s.readJSON("--update", c.Update)
	if err != nil {
		return err
	}
	request.Answers, err = c.answersByID(s)
	if err != nil {
		return err
	}
	// A run would create a mistyped thread.
	if _, err := s.mesh.Thread(ctx, c.Thread); err != nil {
		return err
	}
	request.Thread = c.Thread
	request.IfUnchanged = c.IfUnchanged
	request.Decider = c.Decider
	request.Resume = optional(answer)
	request.Update = optional(update)
	request.Goto = graph.To(c.Goto...)
	err = c.launch(ctx, s, request)
	if code := client.Code(err); code == fault.DeadlinePassed || code == fault.Stale {
		return c.explainLateAnswer(ctx, s, err)
	}
	return err
}

// explainLateAnswer follows the refusal with the questions that are open now.
func (c *resumeCommand) explainLateAnswer(ctx context.Context, s *session, refusal error) error {
	code := exitCode(s.report(ctx, refusal))
	state, err := s.mesh.State(ctx, c.Thread, client.StateOptions{})
	if err != nil || len(state.GetInterrupts()) == 0 {
		return code
	}
	for _, asked := range state.GetInterrupts() {
		s.note("paused: %s", describeQuestion(asked))
	}
	s.suggestResume(ctx, c.Thread, state.GetInterrupts())
	return code
}

func (c *resumeCommand) answersByID(s *session) (map[string]any, error) {
	if len(c.Answer) == 0 {
		return nil, nil
	}
	answers := map[string]any{}
	for _, pair := range c.Answer {
		id, value, _ := strings.Cut(pair, "=")
		if id == "" || value == "" {
			return nil, usagef("--answer takes ID=JSON, not %q", pair)
		}
		if answers[id] != nil {
			return nil, usagef("--answer gives interrupt %q twice", id)
		}
		var err error
		answers[id], err = s.readJSON(fmt.Sprintf("the answer to %q", id), value)
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}
