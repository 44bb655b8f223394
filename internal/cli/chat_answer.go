package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// answer asks the user an interrupt's question.
func (c *chat) answer(ctx context.Context, question *pb.Interrupt) (any, error) {
	if question.GetDeadline() != nil {
		c.note("This question lapses at %s.", when(question.GetDeadline()))
	}
	var request agent.ApprovalRequest
	err := json.Unmarshal(question.GetValue(), &request)
	if err != nil || len(request.ActionRequests) == 0 || len(request.ActionRequests) != len(request.ReviewConfigs) {
		return c.plainAnswer(ctx, question)
	}
	decisions := make([]agent.Decision, len(request.ActionRequests))
	for i, action := range request.ActionRequests {
		// The arguments are never cut short: they are what is being approved.
		c.note("Approval needed (%d of %d): %s %s", i+1, len(decisions), action.Name, action.Args)
		isStockText := strings.HasPrefix(action.Description, "Tool execution requires approval\n")
		if action.Description != "" && !isStockText && !c.JSON {
			c.notes.paragraph("    " + action.Description)
		}
		decisions[i], err = c.decide(ctx, action, request.ReviewConfigs[i].AllowedDecisions)
		if err != nil {
			return nil, err
		}
	}
	return agent.Decide(decisions...), nil
}

var decisionWords = map[string]agent.DecisionType{
	"a":   agent.Approve,
	"y":   agent.Approve,
	"yes": agent.Approve,
	"e":   agent.Edit,
	"r":   agent.Reject,
	"n":   agent.Reject,
	"no":  agent.Reject,
}

// followUps has the prompt for each decision that takes some text.
var followUps = map[agent.DecisionType]string{
	agent.Edit:    "arguments as JSON> ",
	agent.Reject:  "reason, if any> ",
	agent.Respond: "result> ",
}

// decide reads a decision. What it needs may follow on the same line.
func (c *chat) decide(ctx context.Context, action agent.Action, allowed []agent.DecisionType) (agent.Decision, error) {
	choices := strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ", ")
	for {
		line, err := c.keys.ask(ctx, choices+"? ")
		if err != nil {
			return agent.Decision{}, err
		}
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		decision := agent.Decision{Type: agent.DecisionType(strings.ToLower(word))}
		if full, short := decisionWords[string(decision.Type)]; short {
			decision.Type = full
		}
		// "yes but only half" is no approval.
		if !slices.Contains(allowed, decision.Type) || decision.Type == agent.Approve && rest != "" {
			c.note("Type one of: %s.", choices)
			continue
		}
		prompt := followUps[decision.Type]
		if rest == "" && prompt != "" {
			rest, err = c.keys.ask(ctx, prompt)
			if err != nil {
				return decision, err
			}
		}
		rest = strings.TrimSpace(rest)
		switch {
		case decision.Type == agent.Edit:
			if args, err := jsontext.Clean([]byte(rest)); err == nil && args[0] == '{' {
				decision.EditedAction = &agent.Action{Name: action.Name, Args: args}
				return decision, nil
			}
			c.note("The arguments must be one JSON object, such as %s", action.Args)
		case decision.Type == agent.Respond && rest == "":
			c.note("A response needs some text.")
		default:
			decision.Message = rest
			return decision, nil
		}
	}
}

// plainAnswer takes JSON as it is and anything else as text, unless the question's schema knows better.
func (c *chat) plainAnswer(ctx context.Context, question *pb.Interrupt) (any, error) {
	if !c.JSON {
		c.notes.paragraph(question.GetNode() + " asks: " + gjson.ParseBytes(question.GetValue()).String())
	}
	schema := gjson.ParseBytes(question.GetAnswerSchema())
	wants := func(kind string) bool { return strings.Contains(schema.Get("type").Raw, `"`+kind+`"`) }
	if wants("object") {
		c.note("Answer in JSON, such as %s", exampleOf(schema))
	}
	for {
		line, err := c.keys.ask(ctx, "answer> ")
		line = strings.TrimSpace(line)
		switch word := strings.ToLower(line); {
		case err != nil:
			return nil, err
		case line == "":
		case wants("boolean") && slices.Contains([]string{"y", "yes", "n", "no"}, word):
			return word[0] == 'y', nil
		case !wants("string") && json.Valid([]byte(line)):
			return json.RawMessage(line), nil
		default:
			return line, nil
		}
	}
}
