package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

const (
	replyTokens   = 200
	tokensASecond = 50
)

// The graphs have the same names in Go and in peers/agent/langgraph.json.
const (
	instantAgent = "agent"
	pacedAgent   = "paced"
)

// replyToken is four scrambled hex digits and a space, as `token` in peers/agent/graphs.py is.
func replyToken(seed, index int) string {
	position := int64(seed*replyTokens + index)
	scrambled := position * position * 2654435761 // an overflow leaves the bits that are used as they are
	return fmt.Sprintf("%04x ", (scrambled>>16)&0xffff)
}

// fakeModel does what the model of peers/agent/graphs.py does.
type fakeModel struct {
	// gap is the time from one token to the next.
	gap time.Duration
}

func (m fakeModel) Generate(_ context.Context, request agent.Request) (agent.Reply, error) {
	last := request.Messages[len(request.Messages)-1]
	seed, err := strconv.Atoi(last.Content)
	if err != nil {
		return agent.Reply{}, graph.Permanent(err)
	}
	if last.Role != "tool" {
		args := json.RawMessage(fmt.Sprintf(`{"seed":%d}`, seed))
		call := graph.ToolCall{ID: fmt.Sprint("call-", seed), Name: "look_up", Args: args}
		return agent.Reply{ToolCalls: []graph.ToolCall{call}, StopReason: agent.StopToolCalls}, nil
	}
	var text []byte
	began := time.Now()
	for index := range replyTokens {
		time.Sleep(time.Until(began.Add(time.Duration(index) * m.gap)))
		token := replyToken(seed, index)
		text = append(text, token...)
		if request.OnToken == nil {
			continue
		}
		if err := request.OnToken(token); err != nil {
			return agent.Reply{}, err
		}
	}
	return agent.Reply{Text: string(text), StopReason: agent.StopEnd}, nil
}

type lookUpArgs struct {
	Seed int `json:"seed"`
}

func lookUp(_ context.Context, args lookUpArgs) (string, error) {
	return strconv.Itoa(args.Seed + 1), nil
}

func goAgents() []*graph.Graph {
	tools := []*tool.Tool{tool.New("look_up", "Look a number up.", lookUp)}
	return []*graph.Graph{
		agent.MustNew(agent.Config{Name: instantAgent, Model: fakeModel{}, Tools: tools}),
		agent.MustNew(agent.Config{Name: pacedAgent, Model: fakeModel{gap: time.Second / tokensASecond}, Tools: tools}),
	}
}
