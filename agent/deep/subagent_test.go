package deep_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func task(subagent string, script ...string) string {
	return fmt.Sprintf(`task {"subagent_type":%q,"description":%q}`, subagent, strings.Join(script, "\n"))
}

func TestOnlyWhatASubagentChangedComesBack(t *testing.T) {
	t.Parallel()
	compiled := deep.MustNew(agent.Config{Name: "compiled", Model: caller()}, deep.Config{NoGeneralPurpose: true})
	e := over(t, deep.Config{Subagents: []deep.Subagent{{Name: "own", Description: "-", Graph: compiled}}})
	for _, kind := range []string{"general-purpose", "own"} {
		files := expect(t, e, "",
			write("/a", "old")+" & "+write("/b", "old")+" & "+write("/c", "old"), "Updated file /a",
			task(kind, write("/a", "new"), remove("/b"))+" & "+
				task(kind, `edit_file {"file_path":"/c","old_string":"old","new_string":"edited"}`)+" & "+
				task("nobody"),
			"Done. & Done. & ~try one of [general-purpose, own]").Output.Files
		Equal(t, []any{len(files), files["/a"].Content, files["/c"].Content}, []any{2, "new", "edited"})
	}
}

func TestWhatASubagentGetsAndGives(t *testing.T) {
	t.Parallel()
	notes := agent.Key[[]string]{Name: "notes", Reducer: "append"}
	cost := agent.Key[int]{Name: "cost", Reducer: "sum"}
	tags := agent.Key[map[string]any]{Name: "tags", Reducer: "merge"}
	secret := agent.Key[string]{Name: "secret", Private: true}
	note := Tool("note", func(ctx context.Context) (string, error) {
		seen, _ := notes.Get(ctx)
		private, _ := secret.Get(ctx)
		name := graph.Info(ctx).Graph
		if name == "deep" {
			return "", agent.Write(ctx,
				secret.Set("hush"), notes.Set([]string{"parent"}), cost.Set(10),
				tags.Set(map[string]any{"old": 1, "kept": 1}))
		}
		return "", agent.Write(ctx, notes.Set([]string{fmt.Sprint("saw ", seen, private)}),
			cost.Set(1), tags.Set(map[string]any{"old": nil, "new": 1}))
	})
	child := agenttest.Script(agenttest.Call("note", `{}`), agenttest.Call("answer", `{"ok":true}`))
	e := Deep(t, agent.Config{
		Model:    caller(),
		Tools:    Tools(note),
		Channels: []agent.Channel{notes.Channel(), cost.Channel(), tags.Channel(), secret.Channel()},
	},
		deep.Config{
			Subagents: []deep.Subagent{
				{
					Name:        "child",
					Description: "-",
					System:      "Be a child.",
					Model:       child,
					Response: agent.ResponseOf[struct {
						OK bool `json:"ok"`
					}]("answer", ""),
				},
			},
		})
	output := Run[json.RawMessage](e, client.Request{
		Input: agent.Ask("note {}\n" + task("child", "Work") + " & " + task("child", "Work")),
	}).Output
	Equal(t, gjson.GetBytes(output, "[notes,cost,tags,messages.4.content]").Raw,
		`[["parent","saw [parent]","saw [parent]"],12,{"kept":1,"new":1},"{\"ok\":true}"]`)
	request := child.Requests()[0]
	Equal(t, []any{request.System, Lines(request.Messages), Offered(request)},
		[]any{
			"Be a child.",
			[]string{"user: Work"},
			strings.Fields("ls read_file write_file edit_file delete glob grep note answer"),
		})
}

func TestASubagentMayNullASharedMap(t *testing.T) {
	t.Parallel()
	type state struct {
		agent.State
		Tags map[string]int `json:"tags"`
	}
	b := graph.New[state]("wiper")
	b.Node("wipe", func(_ context.Context, s *state) (graph.Update, error) {
		return graph.Update{graph.SetNull(&s.Tags)}, nil
	})
	b.Edge(graph.Start, "wipe", graph.End)
	tags := agent.Key[map[string]int]{Name: "tags", Reducer: "merge"}
	e := Deep(t, agent.Config{Model: caller(), Channels: []agent.Channel{tags.Channel()}},
		deep.Config{Subagents: []deep.Subagent{{Name: "child", Description: "-", Graph: b.MustCompile()}}})
	output := Run[state](e, client.Request{
		Input: state{agent.Ask(task("child", "Work")), map[string]int{"old": 1}},
	}).Output
	Equal(t, output.Tags, map[string]int{})
}

func TestARetryNeverRepeatsASubagentsFinishedSteps(t *testing.T) {
	t.Parallel()
	for want, base := range map[string]agent.Config{
		"failed after 3 attempt": {
			Middleware: []agent.Middleware{middleware.ToolRetry(middleware.Retry{InitialInterval: time.Millisecond})},
		},
		"Done.": {
			ToolOptions: []graph.Option{graph.Retry(graph.RetryPolicy{
				MaxAttempts:     2,
				InitialInterval: time.Millisecond,
			})},
		},
	} {
		var ledger, tries Log
		base.Model = caller()
		base.Tools = Tools(Refund(&ledger), Tool("flaky", func(context.Context) (string, error) {
			if tries.Add("try") <= 2 {
				return "", errors.New("not now")
			}
			return "", nil
		}))
		request := task("general-purpose", `refund {"order_id":"A1","amount":5}`, "flaky {}")
		result := Deep(t, base, deep.Config{}).Ask("", request)
		Equal(t, ledger.Lines(), []string{"A1 5"})
		Mentions(t, Results(result), want)
	}
}

func TestASubagentsApprovalPausesItsParent(t *testing.T) {
	t.Parallel()
	for _, inherited := range []bool{true, false} {
		var ledger Log
		model := caller()
		base := agent.Config{Model: model}
		clerk := deep.Subagent{Name: "clerk", Description: "-", Tools: Tools(Refund(&ledger))}
		if inherited {
			base.Approval = agent.Approval{"refund": {}}
		} else {
			clerk.Approval = agent.Approval{"refund": {}}
		}
		e := Deep(t, base, deep.Config{Subagents: []deep.Subagent{clerk}})
		script := task("clerk", `refund {"order_id":"A1","amount":5}`)
		e.AskFails("", script, "persistence")
		Equal(t, len(model.Requests()), 0)
		Equal(t, Question(t, e.Ask("t", script)).ActionRequests[0].Name, "refund")
		Equal(t, client.Code(e.Fails(client.Request{
			Thread: "t",
			Resume: agent.Decide(),
		}, "does not fit")), pb.ErrorCode_ERROR_CODE_INVALID_RESUME)
		Equal(t, ledger.Lines(), nil)
		Equal(t, Results(e.Decide("t", agent.Decision{Type: agent.Approve})), []string{"Done."})
		Equal(t, [2]any{ledger.Lines(), len(model.Requests())}, [2]any{[]string{"A1 5"}, 4})
	}
}

func TestSubagentsInheritPermissions(t *testing.T) {
	t.Parallel()
	files := expect(t, over(t, deep.Config{
		Permissions: []deep.Permission{{Paths: []string{"/**"}, Effect: deep.Deny}},
		Subagents:   []deep.Subagent{{Name: "free", Description: "-", Permissions: []deep.Permission{}}},
	}), "", task("general-purpose", write("/a", "x"))+" & "+task("free", write("/b", "x")),
		"Done. & Done.").Output.Files
	Equal(t, slices.Collect(maps.Keys(files)), []string{"/b"})
}

func TestSubagentsSpreadOverWorkers(t *testing.T) {
	t.Parallel()
	// Each worker has one slot, so the subagents can only meet if they run on different ones.
	var both sync.WaitGroup
	both.Add(2)
	g := deep.MustNew(agent.Config{Name: "deep", Model: caller()}, deep.Config{
		Subagents: []deep.Subagent{{Name: "far", Description: "-",
			Model: agenttest.Func(func(ctx context.Context, _ agent.Request) (agent.Reply, error) {
				both.Done()
				both.Wait()
				return agenttest.Say(graph.Info(ctx).WorkerID), nil
			})}},
	})
	e := Serve(t)
	e.Graph = g.Name()
	e.Worker(nodeworker.Config{Slots: 1}, g)
	e.Worker(nodeworker.Config{Slots: 1}, g)
	workers := Results(e.Ask("", task("far", "a")+" & "+task("far", "b")))
	Equal(t, len(slices.Compact(workers)), 2)
}

func TestStoredBytesGrowWithWhatChanged(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	stored := func() int {
		const totalMemory = `local n = 0 for _, key in ipairs(redis.call("KEYS", "*")) do ` +
			`n = n + redis.call("MEMORY", "USAGE", key, "SAMPLES", 0) end return n`
		n, err := redis.Do(t.Context(), "EVAL", totalMemory, 0).Int()
		Must(t, err)
		return n
	}
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: redis.URL},
		deep.MustNew(agent.Config{Name: "deep", Model: caller()}, deep.Config{}))
	run := func(input deep.State) map[string]*deep.File {
		result, err := client.Invoke[deep.State](t.Context(), mesh.Client, client.Request{
			Graph:  "deep",
			Thread: "t",
			Input:  input,
		})
		Must(t, err)
		return result.Output.Files
	}
	const size = 300_000
	random := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	run(deep.State{
		State: agent.Ask(write("/z", "x")),
		Files: map[string]*deep.File{"/big": {Content: fmt.Sprintf("%x!", random)}},
	})
	before := stored()
	files := run(deep.State{State: agent.Ask(strings.Join([]string{write("/a", "x"), write("/z", "y"), remove("/a"),
		task("general-purpose", write("/b", "x"), remove("/z")) + " & " +
			task("general-purpose", write("/c", "x"))}, "\n"))})
	Equal(t, slices.Sorted(maps.Keys(files)), []string{"/b", "/big", "/c"})
	grown := stored() - before
	t.Logf("%d bytes were stored beside a file of %d", grown, size)
	Equal(t, before > size/2 && grown < size/2, true)
}
