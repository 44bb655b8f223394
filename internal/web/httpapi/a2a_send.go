package httpapi

import (
	"cmp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
)

// content is what a message's parts hold.
type content struct {
	texts []string
	data  []raw
}

func (s *a2aServer) contentOf(message *a2a.Message) (found content, _ error) {
	written := jsontext.Items(dict(s.params.Get("message")).Get("parts"))
	if message == nil || len(written) == 0 || len(written) != len(message.Parts) {
		return found, invalid("the request needs a message with at least one part")
	}
	for i, part := range message.Parts {
		if part == nil {
			return found, invalid("a message's part must be an object")
		}
		switch part.Content.(type) {
		case a2a.Text:
			found.texts = append(found.texts, part.Text())
		case a2a.Data:
			found.data = append(found.data, dict(written[i]).Get("data"))
		default:
			return found, a2a.NewError(a2a.ErrUnsupportedContentType, "this agent takes text and data, and no files")
		}
	}
	return found, nil
}

func (c content) text() string { return strings.Join(c.texts, "\n") }

// input joins the data, and adds the text as a user's message.
func (c content) input(called signature) (raw, error) {
	if called.unknown != nil {
		return nil, called.unknown
	}
	if !called.takesObject() {
		return c.value()
	}
	var layers []dict
	for _, data := range c.data {
		if !jsontext.IsObject(data) {
			return nil, invalid("a data part must be an object, with keys of the graph's input")
		}
		layers = append(layers, dict(data))
	}
	input := agentserver.Merged(layers...)
	switch {
	case len(c.texts) == 0:
		return raw(input), nil
	case called.chat == "":
		return nil, a2a.NewError(a2a.ErrUnsupportedContentType,
			"this graph's input has no messages, so it takes no text; send the input as a data part")
	case present(input.Get(called.chat)):
		return nil, invalid("give the messages as text or in a data part, not both")
	}
	return raw(agentserver.Merged(input, called.said(c.text()))), nil
}

// value is the text, or the only data.
func (c content) value() (raw, error) {
	if len(c.data) == 0 {
		return jsontext.Quote(c.text()), nil
	}
	if len(c.data) > 1 || len(c.texts) > 0 {
		return nil, invalid("this message must have either text, or one data part")
	}
	return c.data[0], nil
}

// answer gives the command that continues a paused task.
func (c content) answer(t *agentTask) (*runCommand, error) {
	value, err := c.value()
	asked := t.last.GetInterrupts()
	if err != nil || len(asked) == 0 { // a breakpoint needs no answer
		return nil, err
	}
	// In version 0.3 data is always an object, so any other value needs a wrapper.
	if members := jsontext.Members(value); len(members) == 1 && members[0].Key == "resume" {
		value = members[0].Value
	}
	if bare, byID := resume.SplitValue(value); bare == nil && len(byID) > 0 {
		return &runCommand{answers: byID}, nil
	}
	if len(asked) > 1 {
		return nil, invalid("the task has %d questions; answer with a data part that is keyed by their ids", len(asked))
	}
	// The id keeps an answer that comes twice from going to the next question.
	return &runCommand{answers: []jsontext.Member{{Key: asked[0].GetId(), Value: value}}}, nil
}

// send starts a task, or continues the one that the message names.
func (s *a2aServer) send(request *a2a.SendMessageRequest) (*agentTask, error) {
	if err := s.checkMayWrite(); err != nil {
		return nil, err
	}
	if request.Config != nil && request.Config.PushConfig != nil {
		return nil, noPush()
	}
	given, err := s.contentOf(request.Message)
	if err != nil {
		return nil, err
	}
	if request.Message.TaskID != "" {
		return s.continueTask(request.Message, given)
	}
	body := &runCreation{IfNotExists: "create"}
	body.Input, err = given.input(s.called)
	if err != nil {
		return nil, err
	}
	t := &agentTask{agent: s, call: s.about(cmp.Or(request.Message.ContextID, s.newID("context")), "")}
	err = t.run(body)
	t.first = t.last.GetId()
	return t, err
}

func (s *a2aServer) continueTask(message *a2a.Message, given content) (*agentTask, error) {
	t, err := s.findTask(message.TaskID)
	switch {
	case err != nil:
		return nil, err
	case message.ContextID != "" && message.ContextID != t.threadID():
		return nil, invalid("the task is of another context")
	case t.state() != a2a.TaskStateInputRequired:
		return nil, a2a.NewError(a2a.ErrUnsupportedOperation,
			"the task is not waiting for input; leave out taskId to begin another in the same context")
	}
	body := &runCreation{MultitaskStrategy: "reject"}
	body.Command, err = given.answer(t)
	if err != nil {
		return nil, err
	}
	return t, t.run(body)
}

// run starts the task's next run. It records every mode, as any run does that its caller need not stay for.
func (t *agentTask) run(body *runCreation) (err error) {
	body.AssistantID = t.agent.assistant.GetId()
	body.StreamSubgraphs = true
	if err := decode(
		"params",
		t.agent.params.Keep(func(key string) bool { return key == "metadata" }),
		body,
	); err != nil {
		return err
	}
	t.last, err = t.start(body, everyMode...)
	if err == nil {
		t.hold.Bind()
		t.hold.Release() // the request has been passed on, and the reply may take hours
	}
	return err
}
