package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/tool"
)

// mortalAgent runs in a worker process. Its tools note each start in a file, and those whose
// names start with "stuck" never finish their first.
func mortalAgent(journal string) *graph.Graph {
	var tools []*tool.Tool
	for _, name := range []string{"quick", "stuck", "stuck_unsafe", "child_quick", "stuck_child"} {
		noting := Tool(name, func(ctx context.Context) (string, error) {
			file, err := os.OpenFile(filepath.Join(journal, name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
			if err != nil {
				return "", err
			}
			defer file.Close()
			_, err = file.WriteString("x")
			if strings.HasPrefix(name, "stuck") && starts(journal, name) == 1 {
				<-ctx.Done()
			}
			return name, err
		})
		noting.UnsafeToRepeat = name == "stuck_unsafe"
		tools = append(tools, noting)
	}
	return deep.MustNew(agent.Config{Name: "mortal", Tools: tools, Model: agenttest.Script(agenttest.Together(
		call("quick"), call("stuck"), call("stuck_unsafe"),
		agenttest.Call("task", `{"subagent_type":"child","description":"Go"}`)), done),
	}, deep.Config{Subagents: []deep.Subagent{{
		Name:        "child",
		Description: "-",
		Model:       agenttest.Script(call("child_quick"), call("stuck_child"), agenttest.Say("report")),
	}}})
}

func starts(journal, name string) int {
	marks, _ := os.ReadFile(filepath.Join(journal, name))
	return len(marks)
}

func TestAKilledWorkerRepeatsNothingThatHadFinished(t *testing.T) {
	t.Parallel()
	e := Serve(t)
	journal := t.TempDir()
	self, err := os.Executable()
	Must(t, err)
	worker := testenv.Run(t, testenv.Command{Path: self, ReadyText: "mortal.child",
		Env: []string{
			"AGENT_TEST_JOURNAL=" + journal,
			"STEPMESH_ADDRESS=" + e.Address,
			"STEPMESH_NAMESPACE=" + e.Namespace,
		}})
	run, err := e.Start(t.Context(), client.Request{Graph: "mortal", Thread: "t", Input: agent.Ask("Go")})
	Must(t, err)
	for event, err := range e.Watch(t.Context(), "t", run.GetId(), client.WatchOptions{
		Modes: []client.Mode{client.Updates},
	}) {
		Must(t, err)
		if event.GetNode() == "tools" {
			break
		}
	}
	all := func() string {
		return fmt.Sprint(starts(journal, "quick"), starts(journal, "child_quick"), starts(journal, "stuck_unsafe"),
			starts(journal, "stuck"), starts(journal, "stuck_child"))
	}
	testenv.Eventually(t, func(context.Context) error {
		if all() != "1 1 1 1 1" {
			return errors.New("the starts are " + all())
		}
		return nil
	})
	worker.Kill()
	Must(t, worker.Restart())
	result, err := client.Join[deep.State](t.Context(), e.Client, "t", run.GetId())
	Must(t, err)
	got := Results(result)
	Mentions(t, got[2], "outcome of stuck_unsafe is unknown")
	Equal(t, slices.Delete(got, 2, 3), []string{"quick", "stuck", "report"})
	Equal(t, all(), "1 1 1 2 2")
}
