package conversation_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

// untidy makes a history in which call ids repeat, and results come late or never.
func untidy(random *rand.Rand) (messages []graph.Message) {
	var open []string
	for i := range random.IntN(12) {
		m := agent.User("")
		switch random.IntN(3) {
		case 0:
			a := fmt.Sprint("a", random.IntN(2))
			b := fmt.Sprint("b", random.IntN(2))
			m = agenttest.Together(agenttest.CallWithID(a, "f", `{}`), agenttest.CallWithID(b, "f", `{`)).Message()
			open = append(slices.DeleteFunc(open, func(id string) bool { return id == a || id == b }), a, b)
		case 1:
			if len(open) > 0 {
				at := random.IntN(len(open))
				m = graph.Message{Role: agent.RoleTool, ToolCallID: open[at]}
				open = slices.Delete(open, at, at+1)
			}
		}
		m.ID = fmt.Sprint(i)
		messages = append(messages, m)
	}
	return messages
}

func TestPairLosesNothingAndSatisfiesAStrictModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	strict := agenttest.Script(make([]agent.Reply, 12)...)
	for range 2000 {
		messages := untidy(random)
		paired, from := conversation.Pair(messages, conversation.AnswerAll)
		// Any cut must leave a history that is valid too.
		for _, cut := range []int{0, conversation.KeepMessages(paired, random.IntN(5))} {
			if _, err := strict.Generate(t.Context(), agent.Request{Messages: paired[cut:]}); err != nil {
				t.Fatalf("%v: %+v became %+v", err, messages, paired[cut:])
			}
		}
		kept := slices.DeleteFunc(slices.Clone(paired), func(m graph.Message) bool { return m.ID == "" })
		_, again := conversation.Pair(paired, conversation.AnswerAll)
		changedEarlier := from > 0 && !reflect.DeepEqual(paired[:from], messages[:from])
		if len(kept) != len(messages) || again != len(paired) || changedEarlier {
			t.Fatalf("%+v became %+v, changed from %d", messages, paired, from)
		}
	}
}
