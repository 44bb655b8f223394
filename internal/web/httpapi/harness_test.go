package httpapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

type chat struct {
	Messages []graph.Message `json:"messages" reducer:"messages"`
	Seen     any             `json:"seen,omitempty"`
}

// gates holds, by word, the channels that reply waits for before it says the word.
var gates sync.Map

// reply does what the last message says, and echoes it word by word.
func reply(ctx context.Context, s *chat) (graph.Update, error) {
	said := s.Messages[len(s.Messages)-1].Content
	message := graph.Message{ID: graph.Info(ctx).TaskID, Role: "assistant"}
	switch said {
	case "fail":
		return nil, errors.New("boom")
	case "call":
		message.ToolCalls = []graph.ToolCall{{ID: "c1", Name: "add", Args: raw(`{"a":1}`)}}
		return graph.Update{graph.Append(&s.Messages, message, graph.Message{
			Role:       "tool",
			ToolCallID: "c1",
			Content:    "no",
			Status:     "error",
		})}, nil
	case "ask":
		answer, err := graph.Interrupt[any](ctx, "sure?")
		said = fmt.Sprint("told ", answer)
		if err != nil {
			return nil, err
		}
	}
	for _, word := range strings.SplitAfter(said, " ") {
		if word == "forever" {
			<-ctx.Done()
		}
		if gate, held := gates.Load(word); held {
			<-gate.(chan struct{})
		}
		if err := graph.EmitToken(ctx, graph.Message{ID: message.ID, Content: word}); err != nil {
			return nil, err
		}
	}
	message.Content = said
	seen, err := graph.RunContext[any](ctx)
	return graph.Update{
		graph.Append(&s.Messages, message),
		graph.Set(&s.Seen, seen),
	}, errors.Join(err, graph.Emit(ctx, "<done>"))
}

func graphs() []*graph.Graph {
	inner := graph.New[chat]("chat")
	inner.Node("reply", reply)
	inner.Edge(graph.Start, "reply", graph.End)
	outer := graph.New[chat]("nested")
	outer.Subgraph("two\nlines", inner.MustCompile())
	outer.Edge(graph.Start, "two\nlines", graph.End)
	return []*graph.Graph{inner.MustCompile(), outer.MustCompile()}
}

// api is a client of the API on a real mesh.
type api struct {
	testing.TB
	url         string
	sent        http.Header
	mesh        *stepmeshtest.Mesh
	coordinator pb.CoordinatorServiceClient
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, config coordinator.Config, graphs ...*graph.Graph) api {
	return front(t, stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: config}, graphs...), config)
}

// front serves the API. Each one stands for another coordinator's port.
func front(t testing.TB, mesh *stepmeshtest.Mesh, config coordinator.Config) api {
	keys, err := access.Load(config.Security, slog.Default())
	must(t, err)
	conn, err := rpc.Dial(mesh.Coordinator.LocalAddress())
	must(t, err)
	guard, err := webguard.New(webguard.Config{MaxBody: 1 << 20})
	must(t, err)
	mux := http.NewServeMux()
	policyFor := Mount(mux, Config{
		Coordinator: pb.NewCoordinatorServiceClient(budget.Counted(conn)), Keys: keys,
		Hooks:        mesh.Coordinator.Hooks(),
		ReplayWindow: mesh.Coordinator.Config().ReplayWindow, Heartbeat: 20 * time.Millisecond,
	})
	server := httptest.NewServer(guard.Wrap(mux, policyFor))
	t.Cleanup(func() { server.Close(); _ = conn.Close() })
	return api{t, server.URL, http.Header{}, mesh, pb.NewCoordinatorServiceClient(conn)}
}

func (a api) with(header, value string) api {
	a.sent = a.sent.Clone()
	a.sent.Set(header, value)
	return a
}

// answered is a response whose body has not been read.
type answered struct {
	status int
	header http.Header
	body   io.ReadCloser
}

// send takes a request such as "GET /ok".
func (a api) send(request, body string) answered {
	a.Helper()
	method, path, _ := strings.Cut(request, " ")
	ctx, cancel := context.WithTimeout(a.Context(), time.Minute)
	a.Cleanup(cancel)
	r, err := http.NewRequestWithContext(ctx, method, a.url+path, strings.NewReader(body))
	must(a, err)
	r.Header = a.sent
	response, err := http.DefaultClient.Do(r) //nolint:bodyclose // its context ends with the test
	must(a, err)
	return answered{response.StatusCode, response.Header, response.Body}
}

// expect reads a whole reply, and checks it against the OpenAPI document.
func (a api) expect(status int, request, body string) gjson.Result {
	a.Helper()
	response := a.send(request, body)
	text, err := io.ReadAll(response.body)
	must(a, err)
	if response.status != status {
		a.Fatalf("%s %.200s: got %d %s, want %d", request, body, response.status, text, status)
	}
	checkDocumented(a, request, status, text)
	return gjson.ParseBytes(text)
}

func (a api) ok(request, body string) gjson.Result {
	a.Helper()
	return a.expect(http.StatusOK, request, body)
}

// has compares the JSON at a gjson path.
func (a api) has(got gjson.Result, path, want string) {
	a.Helper()
	if found := got.Get(path).Raw; found != want {
		a.Errorf("%s is %s, want %s, in %.2000s", path, found, want, got.Raw)
	}
}

func (a api) eventually(request, path, want string) {
	a.Helper()
	testenv.Eventually(a, func(context.Context) error {
		if got := a.ok(request, "").Get(path).Raw; got != want {
			return fmt.Errorf("%s is %s, want %s", path, got, want)
		}
		return nil
	})
}

// thread creates one, and returns its path.
func (a api) thread() string { return "/threads/" + a.ok("POST /threads", "").Get("thread_id").Str }

// saying is the body of a run of the chat, with further members.
func saying(text string, more ...string) string {
	return fmt.Sprintf(`{"assistant_id":"chat","input":{"messages":[{"type":"human","content":%q}]}%s}`, text,
		strings.Join(append([]string{""}, more...), ","))
}

type frame struct{ event, data, id string }

type stream struct {
	api
	answered
	lines *bufio.Scanner
}

func (a api) stream(request, body string) stream {
	a.Helper()
	response := a.send(request, body)
	if response.status != http.StatusOK || response.header.Get("Content-Type") != "text/event-stream" {
		text, _ := io.ReadAll(response.body)
		a.Fatalf("%s: got %d %s", request, response.status, text)
	}
	return stream{a, response, bufio.NewScanner(response.body)}
}

// until reads frames up to the first whose event or data has the text.
func (s stream) until(text string) (frames []frame) {
	s.Helper()
	for f := (frame{}); s.lines.Scan(); {
		switch name, value, _ := strings.Cut(s.lines.Text(), ": "); {
		case name == "event":
			f.event = value
		case name == "data":
			f.data = value
		case name == "id":
			f.id = value
		case name != "":
			s.Fatalf("the stream has the line %q", s.lines.Text())
		case value == "" && f.event != "":
			frames = append(frames, f)
			if f.event == text || text != "end" && strings.Contains(f.data, text) {
				return frames
			}
			f = frame{}
		}
	}
	s.Fatalf("the stream ended with %v before %q, after %v", s.lines.Err(), text, frames)
	return nil
}

// dataOf lists the data of the frames with an event, or of all.
func dataOf(frames []frame, event string) gjson.Result {
	var items []string
	for _, f := range frames {
		if event == "" || f.event == event {
			items = append(items, f.data)
		}
	}
	return gjson.Parse("[" + strings.Join(items, ",") + "]")
}
