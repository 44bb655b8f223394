// Chatbot is a worker for a support bot that asks a person when it does not know. The run pauses
// before the node "person", and the person answers by editing the state as that node. A table of
// keywords stands where a model would.
//
//	stepmesh run chatbot '{"messages":"Can I pay in gold?"}' --thread chat
//	stepmesh update chat '{"advice":"Cards only, sorry."}' --as-node person
//	stepmesh resume chat
package main

import (
	"context"
	"errors"
	"strings"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type State struct {
	Messages []graph.Message `json:"messages" reducer:"messages"`
	// Stuck is set while the bot needs a person's Advice.
	Stuck  bool   `json:"stuck,omitzero"`
	Advice string `json:"advice,omitzero"`
}

var known = []struct{ keyword, answer string }{
	{"hours", "We are open from nine to five."},
	{"refund", "Refunds take three working days."},
}

func reply(s *State) (text string, stuck bool) {
	if s.Advice != "" {
		return "A colleague says: " + s.Advice, false
	}
	last := s.Messages[len(s.Messages)-1]
	if last.Role != "user" {
		return "Nobody could answer that. Please try again later.", false
	}
	for _, entry := range known {
		if strings.Contains(strings.ToLower(last.Content), entry.keyword) {
			return entry.answer, false
		}
	}
	return "Let me ask a colleague.", true
}

func bot(ctx context.Context, s *State) (graph.Update, error) {
	if len(s.Messages) == 0 {
		return nil, errors.New(`say something, as in {"messages":"What are your hours?"}`)
	}
	text, stuck := reply(s)
	message := graph.Message{ID: graph.Info(ctx).TaskID, Role: "assistant", Content: text}
	for word := range strings.SplitAfterSeq(text, " ") {
		if err := graph.EmitToken(ctx, graph.Message{ID: message.ID, Content: word}); err != nil {
			return nil, err
		}
	}
	return graph.Update{
		graph.Set(&s.Messages, []graph.Message{message}),
		graph.Set(&s.Stuck, stuck),
		graph.Set(&s.Advice, ""),
	}, nil
}

// person runs only if the thread is resumed with no edit.
func person(context.Context, *State) (graph.Update, error) { return nil, nil }

func afterBot(_ context.Context, s *State) (graph.Next, error) {
	if s.Stuck {
		return graph.To("person"), nil
	}
	return graph.To(graph.End), nil
}

func build() *graph.Graph {
	b := graph.New[State]("chatbot")
	b.Output("messages")
	b.Node("bot", bot)
	b.Node("person", person)
	b.Edge(graph.Start, "bot")
	b.Route("bot", afterBot, graph.Among("person", graph.End))
	b.Edge("person", "bot")
	b.InterruptBefore("person")
	return b.MustCompile()
}

func main() { nodeworker.Main(build()) }
