package provider_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/deep"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// longAgent runs in a worker process.
func longAgent(name, address string) *graph.Graph {
	pay := Tool("pay", func(context.Context) (string, error) { return "paid", nil })
	return deep.MustNew(agent.Config{
		Name: "long", Model: modelOn(name, fake.ClientFor(address), settings{window: 24_000}),
		Tools: Tools(pay), Approval: agent.Approval{"pay": {}},
	}, deep.Config{})
}

var turnNumber = regexp.MustCompile(`Turn (\d+)\.`)

// latestTurn reads the number that the model last said, so that a repeated request gets the same reply.
func latestTurn(h fake.Heard) (turn int) {
	for _, found := range turnNumber.FindAllStringSubmatch(strings.Join(h.Texts, " "), -1) {
		turn, _ = strconv.Atoi(found[1])
	}
	return turn
}

func TestADeepAgentRunsAHundredTurns(t *testing.T) {
	const (
		turns    = 100
		paysAt   = 30
		killedAt = 70
	)
	forEach(t, []string{newClaude, gpt}, func(t *testing.T, name string) {
		stuck := make(chan struct{})
		killed := make(chan struct{})
		stall := sync.OnceFunc(func() {
			close(stuck)
			select {
			case <-killed:
			case <-t.Context().Done():
			}
		})
		_, server := start(t, name, func(h fake.Heard) fake.Say {
			turn := latestTurn(h) + 1
			call := fake.Block{Tool: "write_file"}
			call.Args = fmt.Sprintf(
				`{"file_path":"/%d.md","content":%q}`,
				turn,
				strings.Repeat("word ", 200+turn%3*200),
			)
			switch {
			case len(h.Tools) == 0:
				return text("The work is going well.")
			case turn > turns:
				return text("Done.")
			case turn == paysAt:
				call = fake.Block{Tool: "pay", Args: "{}"}
			case turn == killedAt:
				stall()
			}
			return say(thought, fake.Block{Text: fmt.Sprintf("Turn %d.", turn)}, fake.Block{Thought: "Now."}, call)
		})
		// This is less than the agent counts on, so some summaries follow an overflow.
		server.Window = 70_000
		e := Serve(t)
		e.Graph = "long"
		self, err := os.Executable()
		Must(t, err)
		worker := testenv.Run(t, testenv.Command{Path: self, ReadyText: "long.general-purpose", Env: []string{
			"AGENT_TEST_MODEL=" + name, "AGENT_TEST_PROVIDER=" + server.URL,
			"STEPMESH_ADDRESS=" + e.Address, "STEPMESH_NAMESPACE=" + e.Namespace,
		}})
		Equal(t, len(Question(t, e.Ask("t", "Write.")).ActionRequests), 1)
		approval := agent.Decide(agent.Decision{Type: agent.Approve})
		run, err := e.Start(t.Context(), client.Request{Graph: "long", Thread: "t", Resume: approval})
		Must(t, err)
		ended := make(chan error, 1)
		var result Result
		go func() {
			var err error
			result, err = client.Join[deep.State](t.Context(), e.Client, "t", run.GetId())
			ended <- err
		}()
		select {
		case <-stuck:
		case err := <-ended:
			t.Fatalf("the run ended early, with %v", err)
		}
		worker.Kill()
		close(killed)
		Must(t, worker.Restart())
		Must(t, <-ended)
		Equal(t, result.Output.Text(), "Done.")
		Equal(t, len(Results(result)), turns)
		Equal(t, Results(result)[paysAt-1], "paid")

		for _, why := range server.Refusals() {
			if !strings.Contains(why, "too long") && !strings.Contains(why, "context window") {
				t.Error("refused: ", why)
			}
		}
		summaries := len(slices.DeleteFunc(server.Heard(), func(h fake.Heard) bool { return len(h.Tools) > 0 }))
		reasoned := len(slices.DeleteFunc(server.Heard(), func(h fake.Heard) bool { return h.Thoughts == 0 }))
		t.Logf("%d requests, %d summaries, %d with earlier reasoning", len(server.Heard()), summaries, reasoned)
		Equal(t, []bool{summaries >= 2, reasoned >= 90}, []bool{true, true})
	})
}
