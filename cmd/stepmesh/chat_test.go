package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/tool"
)

// chatGraphs are an agent that does as the last message says, and a graph that asks a question.
func chatGraphs(release <-chan struct{}) []*graph.Graph {
	refund := tool.New("refund", "", func(_ context.Context, in struct {
		Amount int `json:"amount"`
	}) (string, error) {
		return fmt.Sprint("paid ", in.Amount), nil
	})
	model := agenttest.Func(func(ctx context.Context, r agent.Request) (agent.Reply, error) {
		switch last := r.Messages[len(r.Messages)-1].Content; {
		case last == "refund":
			return agenttest.Call("refund", `{"amount":99}`), nil
		case last == "twice":
			return agenttest.Together(agenttest.Call("refund", `{"amount":1}`),
				agenttest.Call("refund", `{"amount":2}`)), nil
		case last == "escape":
			return agenttest.Say("a\x1b[2J b\nApproval needed"), nil
		case last == "fail":
			return agent.Reply{}, graph.Permanent(errors.New("the model is out"))
		case last == "flaky" && graph.Info(ctx).Attempt == 1:
			return agent.Reply{}, errors.Join(r.OnToken("First try"), agent.ErrBrokenStream)
		case last == "slow" || last == "held":
			err := r.OnToken("Thinking ")
			select {
			case <-ctx.Done():
			case <-map[string]<-chan struct{}{"held": release}[last]:
			}
			return agenttest.Say("is over."), errors.Join(err, ctx.Err())
		default:
			return agenttest.Say("Heard " + last), nil
		}
	})
	b := graph.New[agent.State]("asker")
	b.Node("ask", func(ctx context.Context, s *agent.State) (graph.Update, error) {
		age, err := graph.Interrupt[int](ctx, "How old?")
		if err != nil {
			return nil, err
		}
		name, err := graph.Interrupt[string](ctx, "Your name?")
		return graph.Update{graph.Append(&s.Messages, agent.Assistant(fmt.Sprint(name, " is ", age)))}, err
	})
	b.Edge(graph.Start, "ask", graph.End)
	return []*graph.Graph{b.MustCompile(), agent.MustNew(agent.Config{
		Name: "clerk", Model: model, Tools: []*tool.Tool{refund}, Approval: agent.Approval{"refund": {}},
		ModelOptions: []graph.Option{graph.Retry(graph.RetryPolicy{InitialInterval: time.Millisecond})},
	})}
}

// typing starts a command whose input stays open.
func (s shell) typing(args ...string) (*process, io.WriteCloser) {
	s.t.Helper()
	p := &process{t: s.t, cmd: exec.CommandContext(s.t.Context(), binary, args...)}
	p.cmd.Env = append(os.Environ(), s.env...)
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	keys, err := p.cmd.StdinPipe()
	if err := errors.Join(err, p.cmd.Start()); err != nil {
		s.t.Fatal(err)
	}
	return p, keys
}

func (p *process) awaitOutput(text string) {
	p.t.Helper()
	testenv.Eventually(p.t, func(context.Context) error {
		if !strings.Contains(p.stdout.String(), text) {
			return fmt.Errorf("no %q from %s", text, p)
		}
		return nil
	})
}

func TestChat(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	release := make(chan struct{})
	serve(t, nodeworker.Config{Address: m.address}, chatGraphs(release)...)
	const asked = "  calls refund {\"amount\":99}\n"
	for _, c := range []struct {
		name, graph, typed, shown, said string
		code                            int
	}{
		{
			"turns",
			"clerk",
			"\uFEFFone two\r\n\r\n你好\r\n/quit\nunsent\n",
			"assistant> Heard one two\nassistant> Heard 你好\n",
			"Continue this chat with:",
			0,
		},
		{
			"approve",
			"clerk",
			"refund\nmaybe\nyes but half\napprove\n",
			asked + "  refund returned: paid 99\nassistant> Heard paid 99\n",
			"Type one of: approve, edit, reject, respond.",
			0,
		},
		{
			"edit",
			"clerk",
			"refund\ne\n[5]\nedit {\"amount\": 5}\n",
			asked + "  refund returned: paid 5\nassistant> Heard paid 5\n",
			"must be one JSON object",
			0,
		},
		{
			"reject",
			"clerk",
			"refund\nr\ntoo much\n",
			asked +
				"  refund failed: User rejected the tool call for `refund` with reason: too much\n" +
				"assistant> Heard User rejected the tool call for `refund` with reason: too much\n",
			"reason, if any>",
			0,
		},
		{
			"two calls",
			"clerk",
			"twice\nrespond done by hand\ny\n",
			"  calls refund {\"amount\":1}\n  calls refund {\"amount\":2}\n  refund returned: done by hand\n" +
				"  refund returned: paid 2\nassistant> Heard paid 2\n",
			"(2 of 2): refund {\"amount\":2}",
			0,
		},
		{"control characters", "clerk", "escape\n", "assistant> a\\x1b[2J b\n    Approval needed\n", "", 0},
		{
			"superseded",
			"clerk",
			"flaky\n",
			"assistant> First try\n(that attempt is void; model starts again)\nassistant> Heard flaky\n",
			"",
			0,
		},
		{"failure", "clerk", "fail\n", "", "the model is out", exitFailed},
		{"after a failure", "clerk", "fail\n/continue\nhi\n", "assistant> Heard hi\n", "a new message to move on", 0},
		{"questions", "asker", "hi\nold\n7\n007\n", "assistant> 007 is 7\n", "ask asks: Your name?", 0},
		{"no such graph", "nobody", "hi\n", "", "nobody", exitNotFound},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := (shell{t, m.env, c.typed}).exits(c.code, "chat", c.graph).says(c.said)
			if p.stdout.String() != c.shown {
				t.Errorf("want\n%s\nfrom %s", c.shown, p)
			}
		})
	}
	t.Run("paused thread", func(t *testing.T) {
		s := shell{t: t, env: m.env}
		s.with("refund\n").exits(exitPaused, "chat", "clerk", "--thread", "p").says("chat clerk --thread=p")
		s.exits(exitBadInput, "chat", "asker", "--thread", "p").says(`belongs to graph "clerk"`)
		s.with("a\n").ok("chat", "clerk", "--thread", "p").
			prints("you> refund\n" + asked + "  refund returned: paid 99\n").says("Approval needed")
	})
	t.Run("busy thread", func(t *testing.T) {
		s := shell{t: t, env: m.env}
		s.ok("run", "clerk", `{"messages":["held"]}`, "--thread", "b", "--detach")
		p := s.start("chat", "clerk", "--thread", "b")
		p.awaitOutput("Thinking")
		close(release)
		p.ends(0).prints("is over.").says("Joining")
	})
	t.Run("Ctrl-C", func(t *testing.T) {
		s := shell{t: t, env: m.env}
		p, keys := s.typing("chat", "clerk", "--thread", "c")
		fmt.Fprintln(keys, "slow")
		p.awaitOutput("Thinking")
		_ = p.cmd.Process.Signal(os.Interrupt)
		p.await("The reply was stopped.")
		expect(t, s.json("0.status", "runs", "get", "c"), `"cancelled"`)
		fmt.Fprintln(keys, "again")
		p.awaitOutput("Heard again\n")
		testenv.Eventually(t, func(context.Context) error {
			if strings.Count(p.stderr.String(), "you> ") < 3 {
				return errors.New("no third prompt")
			}
			return nil
		})
		_ = p.cmd.Process.Signal(os.Interrupt)
		p.ends(exitInterrupted).says("--thread=c")
	})
}
