package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func rpcBody(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

// telling gives the params of an A2A message, with further members that each start with a comma.
func telling(text, more string) string {
	return fmt.Sprintf(`{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":%q}]%s}}`, text, more)
}

func (a api) speakingMCP() api {
	return a.with("Content-Type", "application/json").with("Accept", "application/json, text/event-stream")
}

// rpc gives the response, or the last of a stream.
func (a api) rpc(path, method, params string) gjson.Result {
	a.Helper()
	response := a.speakingMCP().send("POST "+path, rpcBody(method, params))
	text, err := io.ReadAll(response.body)
	must(a, err)
	if response.status != http.StatusOK {
		a.Fatalf("%s: got %d %s", method, response.status, text)
	}
	messages := strings.Split(string(text), "data: ")
	return gjson.Parse(messages[len(messages)-1])
}

func TestEveryAssistantIsAToolWithANameOfItsOwn(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	for i := range toolsPerPage {
		a.ok("POST /assistants", fmt.Sprintf(`{"graph_id":"chat","name":"chat","context":{"n":%d}}`, i))
	}
	first := a.rpc("/mcp", "tools/list", "{}").Get("result")
	a.has(first, "tools.0.[name,inputSchema.properties.messages.type]", `["chat","string"]`)
	second := a.rpc("/mcp/", "tools/list", `{"cursor":`+first.Get("nextCursor").Raw+`}`).Get("result")
	a.has(second, "[tools.#,tools.1.name,nextCursor]", `[2,"nested"]`)
	called := a.rpc("/mcp", "tools/call", `{"name":`+second.Get("tools.0.name").Raw+`,"arguments":{"messages":"hi"}}`)
	a.has(called, "result.content.0.text", `"hi"`)
	if !strings.HasPrefix(called.Get("result.content.1.text").Str, `{"seen":{"n":`) {
		t.Errorf("the call lacks its assistant's context: %s", called)
	}
	for _, said := range []string{"fail", "ask"} {
		failed := a.rpc("/mcp", "tools/call", `{"name":"chat","arguments":{"messages":"`+said+`"}}`)
		a.has(failed, "result.isError", "true")
	}
	a.has(a.rpc("/mcp", "tools/call", `{"name":"none"}`), "error.code", "-32602")
}

func TestAToolsCallerThatGoesAwayCancelsItsRun(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	call := rpcBody(
		"tools/call",
		`{"name":"chat","arguments":{"messages":"begun forever"},"_meta":{"progressToken":1}}`,
	)
	live := a.speakingMCP().stream("POST /mcp", call)
	live.until("begun")
	busy := func() int {
		found, err := a.coordinator.SearchThreads(a.Context(), &pb.SearchThreadsRequest{UnseenRuns: true})
		must(t, err)
		return len(found.GetThreads())
	}
	if busy() != 1 {
		t.Fatal("the call's run is not listed")
	}
	must(t, live.body.Close())
	testenv.Eventually(t, func(context.Context) error {
		if busy() > 0 {
			return errors.New("the run goes on")
		}
		return nil
	})
}

func TestATaskFollowsItsThreadHoweverItIsAnswered(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	other := front(t, a.mesh, coordinator.Config{})
	ask := func() string {
		task := a.rpc("/a2a/chat", "SendMessage", telling("ask", `,"contextId":"c:1"`)).Get("result.task")
		a.has(task, "status.[state,message.parts.0.text]", `["TASK_STATE_INPUT_REQUIRED","sure?"]`)
		return task.Get("id").Raw
	}
	get := func(id string) gjson.Result { return other.rpc("/a2a/chat", "GetTask", `{"id":`+id+`}`).Get("result") }

	byA2A := ask()
	const answer = `{"message":{"messageId":"m","taskId":%s,"parts":[{"data":{"resume":"yes"}}]}}`
	answered := other.rpc("/a2a/chat", "SendMessage", fmt.Sprintf(answer, byA2A))
	a.has(answered, "result.task.[id,artifacts.0.parts.0.text]", `[`+byA2A+`,"told yes"]`)
	a.has(other.rpc("/a2a/chat", "SendMessage", fmt.Sprintf(answer, byA2A)), "error.code", "-32004")
	a.has(other.rpc("/a2a/chat", "CancelTask", `{"id":`+byA2A+`}`), "error.code", "-32002")

	byHTTP := ask()
	a.ok("POST /threads/c:1/runs/wait", `{"assistant_id":"chat","command":{"resume":"no"}}`)
	replaced := ask()
	cancelled := ask()
	a.has(other.rpc("/a2a/chat", "CancelTask", `{"id":`+cancelled+`}`), "result.status.state", `"TASK_STATE_CANCELED"`)

	a.has(get(byA2A), "artifacts.0.parts.0.text", `"told yes"`)
	a.has(get(byHTTP), "artifacts.0.parts.0.text", `"told no"`)
	a.has(get(replaced), "status.state", `"TASK_STATE_CANCELED"`)
	a.has(get(cancelled), "status.state", `"TASK_STATE_CANCELED"`)
	listed := a.rpc("/a2a/chat", "ListTasks", `{"pageSize":3}`)
	a.has(listed, "result.[totalSize,tasks.#.id]", fmt.Sprintf("[4,[%s,%s,%s]]", cancelled, replaced, byHTTP))
	a.has(a.rpc("/a2a/nested", "GetTask", `{"id":`+byA2A+`}`), "error.code", "-32001")
}

func TestA2ARefusesWhatItCannotTake(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	for params, code := range map[string]string{
		`{}`:                                     "-32602",
		`{"message":{"parts":[null]}}`:           "-32602",
		`{"message":{"parts":[{"data":5}]}}`:     "-32602",
		`{"message":{"parts":[{"raw":"aGk="}]}}`: "-32005",
		telling("hi", `,"taskId":"x:y"`):         "-32001",
	} {
		for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
			a.has(a.rpc("/a2a/chat", method, params), "error.code", code)
		}
	}
	for method := range strings.FieldsSeq("message/send message/stream tasks/get tasks/cancel tasks/resubscribe") {
		for _, params := range []string{"{}", "null"} {
			if got := a.rpc("/a2a/chat", method, params); !got.Get("error").Exists() {
				t.Errorf("%s %s: got %s", method, params, got)
			}
		}
	}
}

func TestA2AInItsOlderVersion(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	const message = `{"message":{"kind":"message","messageId":"m","role":"user","parts":[` +
		`{"kind":"text","text":"hi"},{"kind":"data","data":{"seen":1}}]}}`
	a.has(a.rpc("/a2a/chat", "message/send", message), "result.[status.state,artifacts.0.parts.0.text]",
		`["completed","hi"]`)
	a.has(a.rpc("/a2a/chat", "message/stream", message), "result.[status.state,final]", `["completed",true]`)
	a.has(a.ok("GET /a2a/chat/.well-known/agent.json", ""), "url", `"`+a.url+"/a2a/"+agentserver.DefaultID("chat")+`"`)
}

func TestNoUserReachesAnothersTask(t *testing.T) {
	t.Parallel()
	a := guarded(t, owners)
	alice := a.as("alice")
	bob := a.as("bob")
	id := alice.rpc("/a2a/chat", "SendMessage", telling("ask", `,"contextId":"hers"`)).Get("result.task.id").Raw
	for _, request := range [][2]string{
		{"GetTask", `{"id":` + id + `}`},
		{"CancelTask", `{"id":` + id + `}`},
		{"SubscribeToTask", `{"id":` + id + `}`},
		{"SendMessage", telling("yes", `,"taskId":`+id)},
		{"SendMessage", telling("hi", `,"contextId":"hers"`)},
		{"SendStreamingMessage", telling("hi", `,"contextId":"hers"`)},
	} {
		bob.has(bob.rpc("/a2a/chat", request[0], request[1]), "error.code", "-32001")
	}
	for _, params := range []string{"{}", `{"contextId":"hers"}`} {
		bob.has(bob.rpc("/a2a/chat", "ListTasks", params), "result.tasks", "[]")
		alice.has(alice.rpc("/a2a/chat", "ListTasks", params), "result.tasks.#.status.state",
			`["TASK_STATE_INPUT_REQUIRED"]`)
	}
	a.as("banned").expect(http.StatusForbidden, "POST /a2a/chat", rpcBody("SendMessage", telling("hi", "")))
}
