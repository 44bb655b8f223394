package httpapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

const allModes = `"stream_mode":["values","updates","messages","messages-tuple",` +
	`"custom","tasks","checkpoints","debug","tools"]`

func TestAStreamResumesAfterAnyFrame(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	bodies := []string{
		saying("a b c", allModes),
		saying("call", allModes),
		saying("fail", allModes),
		saying("ask", allModes, `"assistant_id":"nested","stream_subgraphs":true`),
	}
	for _, body := range bodies {
		first := a.stream("POST /runs/stream", body)
		all := first.until("end")
		location := first.header.Get("Location")
		for i, last := range append([]frame{{id: "-1"}}, all[:len(all)-1]...) {
			rest := a.with("Last-Event-ID", last.id).stream("GET "+location, "").until("end")
			if !slices.Equal(rest, all[i:]) {
				t.Fatalf("after %s came %v, want %v", last.id, rest, all[i:])
			}
		}
		filtered := a.with("Last-Event-ID", "0").stream("GET "+location+`?stream_mode=["debug"]`, "").until("end")
		if !slices.Equal(filtered, slices.DeleteFunc(all, func(f frame) bool {
			return !strings.HasPrefix(f.event, "debug") && f.event != "error" && f.event != "end"
		})) {
			t.Errorf("with one mode, the frames are %v", filtered)
		}
		a.with("Last-Event-ID", "soon").expect(422, "GET "+location, "")
	}
}

func TestEachModesData(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	frames := a.stream("POST /runs/stream", saying("a b", allModes)).until("end")
	a.has(dataOf(frames, "values"), "#.messages.#.type", `[["human"],["human","ai"]]`)
	a.has(dataOf(frames, "updates"), "#.reply.messages.0.[type,content,tool_calls]", `[["ai","a b",[]]]`)
	a.has(dataOf(frames, "messages"), "#.[0.content,1.langgraph_node]", `[["a ","reply"],["b","reply"]]`)
	a.has(dataOf(frames, "messages/partial"), "#.0.content", `["a ","a b"]`)
	a.has(dataOf(frames, "messages/metadata"), "#.*.metadata.langgraph_node", `["reply"]`)
	a.has(dataOf(frames, "custom"), "@this", `["<done>"]`)
	a.has(dataOf(frames, "tasks"),
		"[0.input.messages.0.type,1.result.messages.0.type,1.error,1.interrupts]", `["human","ai",null,[]]`)
	a.has(dataOf(frames, "checkpoints"), "#.[metadata.step,next]", `[[-1,["__start__"]],[0,["reply"]],[1,[]]]`)
	a.has(dataOf(frames, "debug"), "#.type", `["checkpoint","checkpoint","task","task_result","checkpoint"]`)
	a.has(dataOf(frames, "end"), "0.status", `"success"`)

	frames = a.stream("POST /runs/stream", saying("call", allModes)).until("end")
	a.has(dataOf(frames, "tools"), "#.event", `["on_tool_start","on_tool_error"]`)
	a.has(dataOf(frames, "messages/complete"), "#.0.tool_call_id", `["c1"]`)
	paused := a.stream("POST /runs/stream", saying("ask", allModes))
	frames = paused.until("end")
	a.has(dataOf(frames, "values"), "#.[messages.#,__interrupt__.0.value]", `[[1],[1,"sure?"]]`)
	a.has(dataOf(frames, "updates"), "#.__interrupt__.0.value", `["sure?"]`)
	a.has(dataOf(a.stream("GET "+paused.header.Get("Location"), "").until("end"), ""), "#", "2")
	a.has(a.ok("POST /runs/wait", saying("x", `"config":{"recursion_limit":1}`)),
		"__error__.error", `"GraphRecursionError"`)
	a.has(a.ok("POST /runs/wait", saying("fail")), "__error__.error", `"Error"`)
}

func TestJoiningAndStoppingARun(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	begin := func(more ...string) (stream, string) {
		s := a.stream("POST "+thread+"/runs/stream",
			saying("wait forever", append(more, `"stream_mode":"messages-tuple"`)...))
		s.until(`"wait "`)
		return s, s.header.Get("Content-Location")
	}
	first, run := begin()
	for first.lines.Scan() && first.lines.Text() != ": heartbeat" {
	}
	must(t, errors.Join(first.lines.Err(), first.body.Close()))
	late := a.stream("GET "+run+"/stream?stream_mode=&cancel_on_disconnect=0", "")
	a.has(a.ok("GET "+run, ""), "status", `"running"`)
	a.expect(409, "DELETE "+run, "")
	a.expect(409, "POST "+thread+"/runs", saying("x", `"multitask_strategy":"reject","assistant_id":"nested"`))
	a.has(a.ok("GET "+thread, ""), "metadata.graph_id", `"chat"`)
	a.expect(202, "POST "+run+"/cancel?wait=0", "")
	a.has(dataOf(late.until("end"), ""), "[#,1.status]", `[2,"interrupted"]`)
	a.has(a.ok("GET "+run+"/join", ""), "messages.#.content", `["wait forever"]`)

	_, undone := begin()
	a.has(a.ok("POST "+thread+"/runs/wait", saying("x", `"multitask_strategy":"rollback"`)),
		"messages.#.content", `["wait forever","x","x"]`)
	a.expect(404, "GET "+undone, "")
	a.has(a.ok("GET "+thread+"/runs", ""),
		"#.[status,multitask_strategy]", `[["success","rollback"],["interrupted","enqueue"]]`)
	a.has(a.ok("GET "+thread+"/runs?status=interrupted&select=status", ""), "@this", `[{"status":"interrupted"}]`)
	a.expect(204, "DELETE "+run, "")
	a.expect(404, "DELETE "+run, "")
	a.has(a.ok("GET "+thread+"/runs", ""), "#", "1")

	for _, join := range []string{"/stream", "/join"} {
		_, run = begin()
		must(t, a.send("GET "+run+join+"?cancel_on_disconnect=true", "").body.Close())
		a.eventually("GET "+run, "status", `"interrupted"`)
	}
}

func TestAnotherSiteCannotCancelARunByGET(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	run := a.send("POST "+a.thread()+"/runs", saying("wait forever")).header.Get("Content-Location")
	for _, join := range []string{"/stream", "/join"} {
		a.with("Sec-Fetch-Site", "cross-site").expect(403, "GET "+run+join+"?cancel_on_disconnect=1", "")
		a.with("Origin", "https://other.example").expect(403, "GET "+run+join+"?cancel_on_disconnect=1", "")
	}
	a.has(a.with("Sec-Fetch-Site", "cross-site").ok("GET "+run, ""), "status", `"running"`)
}

func TestALateReaderGetsTheWholeMessageSoFar(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	gate := make(chan struct{})
	gates.Store("gated ", gate)
	first := a.stream("POST /runs/stream", saying("early gated forever", `"stream_mode":"messages"`))
	first.until(`"early "`)
	late := a.stream("GET "+first.header.Get("Location"), "")
	close(gate)
	frames := late.until("gated")
	a.has(dataOf(frames, "messages/partial"), "#.0.content", `["early gated "]`)
	a.has(dataOf(frames, "messages/metadata"), "#", "1")
}

func TestAStreamFollowsAThreadThatIsMadeAgain(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	const thread = "/threads/again"
	a.command(thread, "run.start", saying("one"))
	since := a.command(thread, "run.start", saying("two")).Get("meta.applied_through_seq").Raw
	live := a.stream("POST "+thread+"/stream/events", `{"channels":["lifecycle"],"since":`+since+"}")
	live.until("completed")
	a.expect(204, "DELETE "+thread, "")
	live.until(a.command(thread, "run.start", saying("three")).Get("result.run_id").Str)
}

func TestAnAnswerGoesToTheGraphThatAsked(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	a.ok("POST /threads/moved/runs/wait", saying("x", `"if_not_exists":"create"`))
	_, err := a.mesh.Start(t.Context(), client.Request{
		Graph:  "nested",
		Thread: "moved",
		Input:  fields{"messages": "ask"},
	})
	must(t, err)
	a.eventually("GET /threads/moved", "status", `"interrupted"`)
	id := a.ok("GET /threads/moved/state", "").Get("interrupts.0.id").Raw
	run := a.command("/threads/moved", "input.respond", `{"interrupt_id":`+id+`,"response":1}`).Get("result.run_id").Str
	a.has(a.ok("GET /threads/moved/runs/"+run+"/join", ""), "messages.@reverse.0.content", `"told 1"`)
}

func TestEventsThatHaveExpired(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{ReplayWindow: time.Millisecond}, graphs()...)
	thread := a.thread()
	location := "GET " + thread + "/runs/" + a.ok("POST "+thread+"/runs", saying("x")).Get("run_id").Str + "/stream"
	testenv.Eventually(t, func(context.Context) error {
		response := a.with("Last-Event-ID", "1-0").send(location, "")
		_ = response.body.Close()
		if response.status != 404 {
			return errors.New("the events are still kept")
		}
		return nil
	})
	a.has(dataOf(a.with("Last-Event-ID", "-1").stream(location, "").until("end"), ""), "[#,1.status]", `[2,"success"]`)
	subscribed := a.stream("POST "+thread+"/stream/events", `{"channels":["lifecycle"]}`)
	next := a.ok("POST "+thread+"/runs", saying("wait forever")).Get("run_id").Str
	if first := subscribed.until("running"); !strings.Contains(first[0].data, "synth:"+next) {
		t.Errorf("the thread's stream starts with %v", first)
	}
}

func (a api) command(thread, method, params string) gjson.Result {
	a.Helper()
	return a.ok("POST "+thread+"/commands", fmt.Sprintf(`{"id":1,"method":%q,"params":%s}`, method, params))
}

func TestTheThreadProtocol(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	const thread = "/threads/new"
	const subscribe = "POST /threads/new/stream/events"
	const rootEnd = `","graph_name":"nested"},"namespace":[]`
	everything := `{"channels":` + string(encode(channels))
	live := front(t, a.mesh, coordinator.Config{}).stream(subscribe, everything+"}")
	a.has(a.command(thread, "input.respond", `{"interrupt_id":"x"}`), "error", `"no_such_run"`)
	a.command(thread, "run.start", saying("ask", `"assistant_id":"nested"`))
	first := live.until("interrupted" + rootEnd)
	asked := dataOf(first, "input.requested").Get("0.params.data")
	a.has(asked, "payload", `"sure?"`)
	a.has(dataOf(first, "lifecycle"),
		"#.params.[namespace.#,data.event]", `[[0,"running"],[1,"started"],[1,"interrupted"],[0,"interrupted"]]`)

	refusals := map[string]string{
		"input.respond":          "no_such_interrupt",
		"run.start":              "invalid_argument",
		"subscription.subscribe": "not_supported",
		"run.away":               "unknown_command",
	}
	for method, want := range refusals {
		a.has(a.command(thread, method, `{"interrupt_id":"x"}`), "[type,id,error]", `["error",1,"`+want+`"]`)
	}
	resumed := a.command(thread, "input.respond",
		`{"responses":[{"interrupt_id":`+asked.Get("interrupt_id").Raw+`,"response":false}]}`)
	second := live.until("completed" + rootEnd)
	a.has(dataOf(second, "input.answered"), "0.params.data.interrupt_ids.0", asked.Get("interrupt_id").Raw)
	a.has(dataOf(second, "messages"),
		"#.params.data.event", `["message-start","content-block-start","content-block-delta","content-block-delta",`+
			`"content-block-finish","message-finish"]`)
	a.has(dataOf(second, "messages"), "4.params.data.content.text", `"told false"`)
	a.has(dataOf(second[len(second)-3:], ""), "#.method", `["checkpoints","values","lifecycle"]`)

	_, err := client.Invoke[chat](t.Context(), a.mesh.Client, client.Request{
		Thread: "new",
		Input:  fields{"messages": "fail"},
	})
	third := live.until(`"event":"failed"`)
	if err == nil || !strings.Contains(third[len(third)-1].data, "boom") {
		t.Errorf("a run by gRPC gave %v and %v", err, third)
	}

	all := slices.Concat(first, second, third)
	if again := a.stream(subscribe, everything+"}").until(`"event":"failed"`); !slices.Equal(again, all) {
		t.Errorf("a late reader got %v, want %v", again, all)
	}
	replays := map[string][]frame{resumed.Get("meta.applied_through_seq").Raw: second, second[3].id: second[4:]}
	for since, want := range replays {
		rest := a.stream(subscribe, everything+`,"since":`+since+"}").until("completed" + rootEnd)
		if !slices.Equal(rest, want) {
			t.Errorf("since %s came %v, want %v", since, rest, want)
		}
	}
	inner := a.stream(subscribe, `{"channels":["custom"],"namespaces":[["two\nlines"]],"depth":0}`).until("<done>")
	root := a.stream(subscribe, `{"channels":["custom","updates"],"namespaces":[[]],"depth":0}`).until("updates")
	if len(inner) != 1 || len(root) != 1 || !slices.Contains(all, inner[0]) || !slices.Contains(all, root[0]) {
		t.Errorf("narrow readers got %v and %v", inner, root)
	}
}

func TestTheProtocolsToolsAndStoppedMessages(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	wanted := `{"channels":["messages","tools","lifecycle"]}`
	live := a.stream("POST "+thread+"/stream/events", wanted)
	run := a.command(thread, "run.start", saying("wait forever")).Get("result.run_id").Str
	live.until(`"wait "`)
	a.expect(204, "POST "+thread+"/runs/"+run+"/cancel?wait=1", "")
	a.has(dataOf(live.until("interrupted"), ""), "#.params.data.event", `["error","interrupted"]`)
	a.has(dataOf(a.stream("POST "+thread+"/stream/events", wanted).until("interrupted"), ""),
		"#.method", `["lifecycle","lifecycle"]`)

	a.command(thread, "run.start", saying("call"))
	frames := live.until("completed")
	a.has(dataOf(frames, "tools"), "#.params.data.[event,tool_call_id]", `[["tool-started","c1"],["tool-error","c1"]]`)
	a.has(dataOf(frames, "messages"),
		"2.params.data.content", `{"args":{"a":1},"id":"c1","name":"add","type":"tool_call"}`)

	a.command(thread, "run.start", saying("ask"))
	live.until("interrupted")
	a.command(thread, "run.start", `{"assistant_id":"chat","input":"yes"}`)
	live.until("told yes")
}
