package modelapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
)

// roleDeveloper is OpenAI's newer name for the system role, which not every server knows.
const roleDeveloper = "developer"

func isSystem(m graph.Message) bool { return m.Role == agent.RoleSystem || m.Role == roleDeveloper }

func isBlank(m graph.Message) bool { return m.Role == agent.RoleUser && len(partsOf(m)) == 0 }

// checkAsked refuses a conversation in which there is nothing to answer.
func checkAsked(messages []graph.Message) error {
	for _, m := range slices.Backward(messages) {
		switch {
		case isBlank(m):
			return graph.Permanent(errors.New("the user's message is empty; send one with text or an attachment"))
		case !isSystem(m):
			return nil
		}
	}
	return graph.Permanent(errors.New(`there is no message to answer; the input needs one under the key "messages"`))
}

// Message is one whose content has been split into parts that the model takes.
type Message struct {
	graph.Message
	Parts []Part
}

// Read splits a request's messages, the first of which is its system prompt. takes says which attachments the
// model takes. Any other is an error in what the user has just sent. In a tool's result, or in an earlier
// message, the model is told of it instead, since the thread could otherwise never go on.
func (e *Endpoint) Read(request agent.Request, terms Terms, takes func(Part) bool) ([]Message, error) {
	var messages []Message
	if strings.TrimSpace(request.System) != "" {
		prompt := graph.Message{Role: agent.RoleSystem, Content: request.System}
		messages = append(messages, Message{Message: prompt, Parts: partsOf(prompt)})
	}
	standings := standingsOf(request.Messages)
	for i, m := range request.Messages {
		switch m.Role {
		case roleDeveloper:
			m.Role = agent.RoleSystem
		case agent.RoleSystem, agent.RoleUser, agent.RoleAssistant, agent.RoleTool:
		default:
			const format = "message %q has the role %q; use system, user, assistant or tool"
			return nil, graph.Permanent(fmt.Errorf(format, m.ID, m.Role))
		}
		read := Message{Message: m}
		for _, part := range partsOf(m) {
			switch taken := m.Role != agent.RoleSystem && part.hasSource() && takes(part); {
			case part.Kind == Text:
			case m.Role == agent.RoleAssistant:
				continue // such as the reasoning of a model that another framework called
			case !taken && standings[i] == current:
				const format = "%s cannot take the %s; send a new message without it, or with it in another form"
				return nil, graph.Permanent(fmt.Errorf(format, e.Name(), describe(part, m)))
			case !taken:
				part = Part{Kind: Text, Text: fmt.Sprintf("[Error: this model cannot take %s.]", part)}
			case standings[i] <= terms.withheld:
				part = Part{Kind: Text, Text: fmt.Sprintf("[Error: %s could not be read, and is left out.]", part)}
			}
			read.Parts = append(read.Parts, part)
		}
		if m.Role != agent.RoleUser || len(read.Parts) > 0 { // some providers refuse a blank message
			messages = append(messages, read)
		}
	}
	return messages, nil
}

func describe(part Part, in graph.Message) string {
	return fmt.Sprintf("%s in %s message %q", part, in.Role, in.ID)
}
