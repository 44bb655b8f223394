package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// tidy clears what an earlier run left behind: its structured response, and calls without results.
func tidy(s *taskState, messages []graph.Message, open conversation.OpenCalls) []graph.Message {
	if hasResponse(s.values) {
		s.write(StructuredResponse.Set(nil))
		delete(s.values, StructuredResponse.Name)
	}
	paired, from := conversation.Pair(messages, open)
	if from == len(paired) {
		return paired
	}
	for i := from; i < len(paired); i++ {
		if paired[i].ID == "" {
			paired[i].ID = derivedID(paired[i-1].ID, paired[i].ToolCallID)
		}
	}
	// The reducer only appends, so the messages after the first gap are taken off and put back.
	var removals []graph.Message
	for _, m := range messages[from:] {
		removals = append(removals, graph.RemoveMessage(m.ID))
	}
	if len(removals) > 0 {
		s.write(Append(removals...))
	}
	s.write(Append(slices.Clone(paired[from:])...))
	s.values[Messages.Name] = plainJSON(paired)
	return paired
}

func derivedID(seed string, part any) string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%v", seed, part)).String()
}

// turn is one task of the model node, in which wrappers may call models several times.
type turn struct {
	*agent
	taskID string
	// The rest describes the latest call.
	calls    int
	streamed bool
	text     string
	failed   bool
	native   bool
}

// messageID differs for each call, so that a client can tell the tokens of a failed one apart.
func (t *turn) messageID() string { return derivedID(t.taskID, t.calls) }

func (a *agent) runModel(ctx context.Context, state *values) (graph.Update, error) {
	ctx, s := withTaskState(ctx, *state)
	messages, err := state.messages()
	if err != nil {
		return nil, err
	}
	tools, err := a.offered(ctx)
	if err != nil {
		return nil, err
	}
	messages = tidy(s, messages, conversation.AnswerAll)
	t := &turn{agent: a, taskID: graph.Info(ctx).TaskID, native: a.output.native(a.Model)}
	call := ModelCall{
		Model: a.Model,
		Request: Request{
			System:   a.System,
			Messages: conversation.WithoutStrays(messages),
			Tools:    tools,
			OnToken: func(text string) error {
				t.streamed = true
				return graph.EmitToken(ctx, graph.Message{ID: t.messageID(), Content: text})
			},
		},
	}
	generate := a.wrapModel(t.generate)
	reply, err := generate(ctx, call)
	if err != nil {
		return nil, err
	}
	message, err := t.record(ctx, t.normalise(reply, conversation.CallIDs(messages)))
	if err != nil {
		return nil, err
	}
	answers, err := t.answerAtOnce(ctx, s, messages, message)
	return s.written(Append(append([]graph.Message{message}, answers...)...)), err
}

func (t *turn) generate(ctx context.Context, call ModelCall) (Reply, error) {
	t.calls++
	t.streamed = false
	t.native = t.output.native(call.Model)
	reply, err := Generate(ctx, call.Model, t.output.ask(call.Request, t.native))
	t.text = reply.Text
	t.failed = err != nil
	return reply, err
}

// normalise gives each call an id that is not taken, and sets aside those with bad arguments. Some
// servers number the calls of every reply from 0, while others refuse a history that repeats an id.
func (t *turn) normalise(reply Reply, taken map[string]bool) Reply {
	unique := func(id string) string {
		if id == "" || taken[id] {
			id = "call_" + derivedID(t.taskID+"/call", len(taken))[:23]
		}
		taken[id] = true
		return id
	}
	calls := reply.ToolCalls
	invalid := reply.InvalidToolCalls
	reply.ToolCalls = nil
	reply.InvalidToolCalls = nil
	for _, call := range calls {
		call.ID = unique(call.ID)
		if len(call.Args) == 0 {
			call.Args = json.RawMessage("{}")
		}
		if _, err := conversation.Arguments(call.Args); err == nil {
			reply.ToolCalls = append(reply.ToolCalls, call)
		} else {
			reply.InvalidToolCalls = append(reply.InvalidToolCalls, graph.InvalidToolCall{
				ID:    call.ID,
				Name:  call.Name,
				Args:  string(call.Args),
				Error: err.Error(),
			})
		}
	}
	for _, call := range invalid {
		call.ID = unique(call.ID)
		reply.InvalidToolCalls = append(reply.InvalidToolCalls, call)
	}
	return reply
}

// record makes the reply's message. If its text was streamed, a last chunk carries the rest.
func (t *turn) record(ctx context.Context, reply Reply) (graph.Message, error) {
	if t.failed || reply.Text != t.text {
		t.calls++
		t.streamed = false
	}
	message := reply.Message()
	message.ID = t.messageID()
	if !t.streamed {
		return message, nil
	}
	rest := message
	rest.Content = ""
	return message, graph.EmitToken(ctx, rest)
}

// answerAtOnce answers the calls that no task runs, and takes the structured response.
func (t *turn) answerAtOnce(
	ctx context.Context, s *taskState, earlier []graph.Message, message graph.Message,
) (answers []graph.Message, err error) {
	for _, call := range message.InvalidToolCalls() {
		mistake := tool.Mistake("Error: the arguments for %s are not a valid JSON object: %s. "+
			"Correct them and call it again.", call.Name, cmp.Or(call.Error, "they did not parse"))
		answers = append(answers, Answer(graph.ToolCall{ID: call.ID, Name: call.Name}, mistake))
	}
	var response json.RawMessage
	switch {
	case t.output == nil || t.failed:
	case !t.native:
		var more []graph.Message
		response, more, err = t.output.fromCalls(ctx, message.ToolCalls)
		answers = append(answers, more...)
		if err == nil && response == nil {
			err = t.output.checkMistakes(earlier, answers)
		}
	case len(message.ToolCalls)+len(answers) == 0:
		response, err = t.output.fromText(ctx, message.Content)
	}
	if response != nil {
		s.write(StructuredResponse.Set(response))
	}
	if !t.hasTools() {
		for _, call := range conversation.Pending(append([]graph.Message{message}, answers...)) {
			answers = append(answers, Answer(call, unknownTool(call.Name, t.output.toolSpecs(t.native))))
		}
	}
	return answers, err
}
