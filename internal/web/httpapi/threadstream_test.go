package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/coordinator"
)

func eventsOf(frames []frame) string {
	var names []string
	for _, f := range frames {
		names = append(names, f.event)
	}
	return strings.Join(names, " ")
}

func TestAThreadsStreamResumesAfterAnyFrameOnAnyPort(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	a.ok("POST "+thread+"/runs/wait", saying("before"))
	request := "GET " + thread + "/stream?stream_modes=run_modes,state_update"
	live := a.stream(request, "")
	a.ok("POST "+thread+"/runs/wait", saying("one two", `"stream_mode":["messages-tuple","updates"]`))
	a.ok("POST "+thread+"/state", `{"values":{"seen":1}}`)
	a.ok("POST "+thread+"/runs/wait", saying("plain"))
	a.ok("POST "+thread+"/runs/wait", saying("fail"))
	a.ok("POST "+thread+"/state", `{"values":{"seen":"last"},"as_node":"reply"}`)
	all := live.until(`"last"`)
	const want = "metadata messages messages updates metadata state_update metadata values metadata " +
		"metadata error metadata state_update"
	if got := eventsOf(all); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	other := front(t, a.mesh, coordinator.Config{})
	for i, f := range all[:len(all)-1] {
		rest := other.with("Last-Event-ID", f.id).stream(request, "").until(`"last"`)
		if !slices.Equal(rest, all[i+1:]) {
			t.Errorf("after %v:\ngot  %v\nwant %v", f, rest, all[i+1:])
		}
	}
	replayed := a.with("Last-Event-ID", "-").stream("GET "+thread+"/stream", "").until("values")
	a.has(dataOf(replayed, "values"), "0.messages.0.content", `"before"`)
	a.with("Last-Event-ID", "7").expect(http.StatusUnprocessableEntity, request, "")
}

func TestAThreadsStreamJoinsTheActiveRunAndThoseQueued(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	active := a.ok("POST "+thread+"/runs", saying("forever"))
	queued := a.ok("POST "+thread+"/runs", saying("hi"))
	live := a.stream("GET "+thread+"/stream?stream_modes=lifecycle", "")
	frames := live.until("metadata")
	a.expect(http.StatusAccepted, "POST "+pathOfRun(active)+"/cancel", "")
	frames = slices.Concat(frames, live.until("run_done"), live.until("run_done"))
	want := fmt.Sprintf("[%s,%[1]s,%s,%[2]s]", active.Get("run_id").Raw, queued.Get("run_id").Raw)
	a.has(dataOf(frames, ""), "#.run_id", want)
}

func TestADelayedRunHoldsBackNoOtherInAThreadsStream(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	a.ok("POST "+thread+"/runs/wait", saying("before"))
	delayed := a.ok("POST "+thread+"/runs", saying("later", `"after_seconds":60`))
	live := a.stream("GET "+thread+"/stream?stream_modes=lifecycle", "")
	prompt := a.ok("POST "+thread+"/runs", saying("now"))
	frames := live.until("run_done")
	a.mesh.Skip(t, time.Minute)
	frames = append(frames, live.until("run_done")...)
	want := fmt.Sprintf("[%s,%[1]s,%s,%[2]s]", prompt.Get("run_id").Raw, delayed.Get("run_id").Raw)
	a.has(dataOf(frames, ""), "#.run_id", want)
	a.has(a.ok("GET "+thread+"/runs", ""), "#", "3")
}

type socketClient struct {
	api
	conn *websocket.Conn
}

// dial gives the status of a handshake that is refused.
func (a api) dial(thread string) (socketClient, int) {
	options := &websocket.DialOptions{HTTPHeader: a.sent}
	address := a.url + thread + "/stream/events"
	conn, response, err := websocket.Dial(a.Context(), address, options) //nolint:bodyclose // Dial does
	if response == nil {
		a.Fatal(err)
		return socketClient{}, 0
	}
	if conn != nil {
		a.Cleanup(func() { _ = conn.CloseNow() })
	}
	return socketClient{a, conn}, response.StatusCode
}

// ask gives the last message of a transcript.
func (s socketClient) ask(method, params, until string) gjson.Result {
	s.Helper()
	return s.transcript(method, params, until).Get("@reverse.0")
}

// transcript sends a command, and lists the messages up to the first that has a text.
func (s socketClient) transcript(method, params, until string) gjson.Result {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	command := fmt.Sprintf(`{"id":1,"method":%q,"params":%s}`, method, params)
	must(s, s.conn.Write(ctx, websocket.MessageText, []byte(command)))
	var messages []string
	for {
		_, text, err := s.conn.Read(ctx)
		must(s, err)
		messages = append(messages, string(text))
		if strings.Contains(string(text), until) {
			return gjson.Parse("[" + strings.Join(messages, ",") + "]")
		}
	}
}

func TestTheThreadProtocolOverAWebSocket(t *testing.T) {
	t.Parallel()
	a := guarded(t, owners)
	thread := a.as("alice").thread()
	s, _ := a.as("alice").dial(thread)
	id := s.ask(
		"subscription.subscribe",
		`{"channels":["values","lifecycle"]}`,
		"success",
	).Get(
		"result.subscription_id",
	)
	s.ask("run.start", strings.Replace(saying("ask"), "chat", "nested", 1), `"event":"interrupted"`)
	a.as("alice").eventually("GET "+thread, "status", `"interrupted"`)
	tree := s.ask("agent.getTree", "{}", `"tree"`)
	a.has(tree, "result.tree.[status,graph_name,children.0.graph_name]", `["interrupted","nested","two\nlines"]`)
	s.ask("run.start", `{"assistant_id":"nested","input":"yes"}`, "told yes")
	s.ask("subscription.unsubscribe", `{"subscription_id":`+id.Raw+`}`, `"result":{}`)
	s.ask("subscription.unsubscribe", `{"subscription_id":`+id.Raw+`}`, "no_such_subscription")
	s.ask("subscription.subscribe", `{"channels":[]}`, "invalid_argument")
	s.ask("run.start", `{`, "invalid_argument")

	for caller, want := range map[*api]int{
		new(a.as("bob")):    http.StatusNotFound,
		new(a.as("banned")): http.StatusForbidden,
		new(a.as("alice").with("Origin", "https://other.example")): http.StatusForbidden,
	} {
		if _, status := caller.dial(thread); status != want {
			t.Errorf("%v got %d, want %d", caller.sent, status, want)
		}
	}
}

func TestASocketsSubscriptionsShareOneOrder(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	s, _ := a.dial(a.thread())
	s.ask("subscription.subscribe", `{"channels":["lifecycle"]}`, "success")
	s.ask("run.start", saying("hi"), `"event":"completed"`)
	replayed := s.transcript("subscription.subscribe", `{"channels":["values"]}`, "success")
	a.has(replayed, "#.[method,params.data.messages.#]", `[["values",1],["values",2],[]]`)
	s.ask("subscription.subscribe", `{"channels":["values","lifecycle"]}`, "success")
	live := s.transcript("run.start", saying("again"), `"event":"completed"`)
	a.has(live, "#.method", `["lifecycle","values","values","lifecycle"]`)
}
