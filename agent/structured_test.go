package agent_test

import (
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
)

type verdict struct {
	Refund bool `json:"refund"`
}

const yes = `{"refund":true}`

func TestAStructuredResponseByTool(t *testing.T) {
	t.Parallel()
	valid := agenttest.Call("verdict", yes)
	model := agenttest.Script(call("verdict"), agenttest.Together(valid, valid),
		agenttest.Together(CallLookUp, valid), call("verdict"), done)
	config := agent.Config{Model: model, Tools: Tools(LookUp), Response: agent.ResponseOf[verdict]("verdict", "")}
	e := Agent(t, config)
	first := e.Ask("t", "Judge")
	Equal(t, string(first.Output.StructuredResponse), yes)
	Mentions(t, Results(first)[0], "Error", "refund")
	Mentions(t, Results(first)[2], "exactly one")
	Equal(t, Results(first)[3:], []string{"Returning structured response: " + yes, "A1: shipped, total 99.0"})
	Equal(t, [2]any{
		Offered(model.Requests()[0]),
		model.Requests()[0].ToolChoice.Required,
	}, [2]any{[]string{"lookup_order", "verdict"}, true})

	// The first turn's value neither ends the second turn's retry, nor is its result.
	second := e.Ask("t", "Again").Output
	Equal(t, []string{second.Text(), string(second.StructuredResponse)}, []string{"Done.", "null"})

	config.Response.FailOnMistake = true
	Agent(t, config).AskFails("", "Judge", "not valid", "refund")
}

func TestAStructuredResponseByProvider(t *testing.T) {
	t.Parallel()
	model := agenttest.Script(CallLookUp, agenttest.Say(" "+yes+"\n"), agenttest.Say(`{"refund":1}`))
	model.Traits.StructuredOutput = true
	e := Agent(t, agent.Config{Model: model, Tools: Tools(LookUp), Response: agent.ResponseOf[verdict]("verdict", "")})
	Equal(t, string(e.Ask("t", "Judge").Output.StructuredResponse), yes)
	request := model.Requests()[0]
	Equal(t, []any{
		request.ResponseSchema.Name,
		len(request.Tools),
		request.ToolChoice.Required,
	}, []any{"verdict", 1, false})
	e.AskFails("t", "Again", "does not fit", "refund")
}

func TestTheStrategyFollowsAFallbackModel(t *testing.T) {
	t.Parallel()
	broken := saying()
	broken.Traits.StructuredOutput = true
	e := Agent(t, agent.Config{Model: broken, Response: agent.ResponseOf[verdict]("verdict", ""),
		Middleware: []agent.Middleware{middleware.ModelFallback(agenttest.Script(agenttest.Call("verdict", yes)))}})
	Equal(t, string(e.Ask("", "Judge").Output.StructuredResponse), yes)
}

func TestInvalidStructuredResponsesAreNotAskedForForEver(t *testing.T) {
	t.Parallel()
	wrong := agenttest.Call("verdict", `{"refund":"yes"}`)
	unparsed := agenttest.Call("verdict", `{"refund":`)
	model := EachTurn(wrong, unparsed, CallLookUp, agenttest.Together(wrong, wrong), wrong)
	e := Agent(t, agent.Config{Model: model, Tools: Tools(LookUp), Response: agent.ResponseOf[verdict]("verdict", "")})
	for _, requests := range []int{6, 12} {
		e.AskFails("t", "Judge", "not valid after 5 attempts", "refund")
		Equal(t, len(model.Requests()), requests)
	}
}
