package console_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/cli/demo"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/internal/web/console"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
)

// site is the console of a mesh that runs the demo in the namespace "shop".
type site struct {
	t      *testing.T
	routes *http.ServeMux
	// tokens has one for each role in "shop", and "outsider", an admin of another namespace.
	tokens map[string]string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T) *site {
	t.Helper()
	s := &site{t, http.NewServeMux(), map[string]string{"stranger": "unknown"}}
	log := slog.New(slog.DiscardHandler)
	var entries []map[string]string
	for name, grant := range map[string][2]string{
		"reader":   {"reader", "shop"},
		"client":   {"client", "shop"},
		"worker":   {"worker", "shop"},
		"admin":    {"admin", "shop"},
		"outsider": {"admin", "other"},
	} {
		token, sha := authfile.NewToken()
		s.tokens[name] = token
		entries = append(entries, map[string]string{
			"name":      name,
			"role":      grant[0],
			"namespace": grant[1],
			"sha256":    sha,
		})
	}
	// The service's own token must never stand in for a request's.
	secured := security.Config{AuthFile: filepath.Join(t.TempDir(), "auth.yaml"), Token: s.tokens["admin"]}
	if err := os.WriteFile(secured.AuthFile, must(json.Marshal(map[string]any{"tokens": entries})), 0o600); err != nil {
		t.Fatal(err)
	}
	mesh := must(devmesh.Start(devmesh.Config{
		DataDir:     t.TempDir(),
		Logger:      log,
		Coordinator: coordinator.Config{Security: secured},
	}))
	t.Cleanup(func() { _ = mesh.Stop() })
	t.Cleanup(must(demo.Start(t.Context(), client.Config{
		Address:   mesh.LocalAddress,
		Namespace: "shop",
		Security:  security.Config{Token: secured.Token},
	}, log)))
	keys := must(access.Load(secured, log))
	conn := must(keys.WithoutToken().Dial(mesh.LocalAddress))
	t.Cleanup(func() { _ = conn.Close() })
	console.Mount(s.routes, pb.NewCoordinatorServiceClient(conn), keys, mesh.Coordinator.Hooks())
	return s
}

func (s *site) send(who, method, path string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(s.t.Context(), method, path, body)
	response := httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+s.tokens[who])
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Body = http.MaxBytesReader(response, request.Body, 4096)
	s.routes.ServeHTTP(response, request)
	return response
}

// call takes the members of a request other than its namespace.
func (s *site) call(who, method, members string) *httptest.ResponseRecorder {
	return s.send(who, http.MethodPost, "/console/api/"+method,
		strings.NewReader(strings.Replace(`{"namespace":"shop",`+members+"}", ",}", "}", 1)))
}

func (s *site) ok(method, members string) gjson.Result {
	s.t.Helper()
	response := s.call("client", method, members)
	if response.Code != http.StatusOK {
		s.t.Fatalf("%s: %d %s", method, response.Code, response.Body)
	}
	return gjson.Parse(response.Body.String())
}

// watch returns the events of a thread's latest run.
func (s *site) watch(thread string, withoutState bool) (events []gjson.Result) {
	s.t.Helper()
	run := s.ok("GetThread", fmt.Sprintf(`"threadId":%q`, thread)).Get("thread.runId").Str
	stream := s.call("reader", "WatchRun",
		fmt.Sprintf(`"threadId":%q,"runId":%q,"withoutState":%t`, thread, run, withoutState))
	if kind := stream.Header().Get("Content-Type"); kind != "text/event-stream" {
		s.t.Fatalf("the stream is %s: %s", kind, stream.Body)
	}
	for line := range strings.Lines(stream.Body.String()) {
		events = append(events, gjson.Get(strings.TrimPrefix(line, "data: "), "events").Array()...)
	}
	return events
}

type unread struct{ t *testing.T }

func (u unread) Read([]byte) (int, error) {
	u.t.Error("a stranger's body was read")
	return 0, io.EOF
}

func TestEachRole(t *testing.T) {
	t.Parallel()
	s := start(t)
	const thread = `"threadId":"count-to-five"`
	run := fmt.Sprintf(`%s,"runId":%q`, thread, s.watch("count-to-five", true)[0].Get("run.id").Str)
	const describers, readers, writers = "admin client reader worker", "admin client reader", "admin client"
	for _, c := range []struct{ method, request, allowed string }{
		{"Session", "", describers + " outsider"},
		{"ListGraphs", "", describers},
		{"GetGraph", `"graph":"counter"`, describers},
		{"Outline", `"graph":"counter"`, describers},
		{"ListTools", "", describers},
		{"SearchThreads", "", readers},
		{"GetThread", thread, readers},
		{"ExplainThread", thread, readers},
		{"GetState", thread, readers},
		{"ListHistory", thread, readers},
		{"ListRuns", thread, readers},
		{"WatchRun", run, readers},
		{"ListWorkers", "", readers},
		{"Diagnose", "", readers},
		{"Schemas", `"graph":"counter"`, describers},
		{"GetRun", run, readers},
		{"CountThreads", "", readers},
		{"ListAssistants", "", readers},
		{"ListSchedules", "", readers},
		{"ListDeliveries", "", readers},
		{"ListLimits", "", readers},
		{"ListPaths", `"query":{}`, readers},
		{"SearchItems", `"query":{}`, readers},
		{"DeleteItem", `"key":{"path":["a"],"key":"b"}`, writers},
		{"SendEvent", thread + `,"event":{"name":"e"}`, writers},
		{"UpdateSchedule", `"schedule":{"id":"morning-report","paused":true},"fields":"paused"`, writers},
		{"DeleteSchedule", `"id":"none"`, writers},
		{"PutLimit", `"limit":{"name":"l","node":"n","total":{"concurrency":1}}`, "admin"},
		{"DeleteLimit", `"name":"l"`, "admin"},
		{"SetCurrentVersion", `"graph":"counter"`, "admin"},
		{"CancelRun", run, writers},
		{"UpdateState", thread + `,"asNode":"add"`, writers},
		{"StartRun", `"run":{"graph":"counter","input":"e30="}`, writers},
	} {
		for _, who := range strings.Fields(describers + " outsider") {
			want := http.StatusForbidden
			if strings.Contains(c.allowed, who) {
				want = http.StatusOK
			}
			if got := s.call(who, c.method, c.request); got.Code != want {
				t.Errorf("%s as %s: want %d, got %d %s", c.method, who, want, got.Code, got.Body)
			}
		}
		for _, who := range []string{"nobody", "stranger"} {
			got := s.send(who, http.MethodPost, "/console/api/"+c.method, unread{t})
			if got.Code != http.StatusUnauthorized {
				t.Errorf("%s as %s: %d %s", c.method, who, got.Code, got.Body)
			}
		}
	}
	if got := s.ok("Session", "").Get("[tokens,role,namespace]").Raw; got != `[true,"client","shop"]` {
		t.Errorf("the session is %s", got)
	}
}

func TestADecisionIsKeptUnderItsOwnToken(t *testing.T) {
	t.Parallel()
	s := start(t)
	const thread = `"threadId":"count-to-five"`
	s.watch("count-to-five", true)
	s.ok("UpdateState", thread+`,"asNode":"add","decider":{"name":"Ada","token":"admin","user":"root"}`)
	if got := s.ok("GetState", thread).Get("state.decider.[name,token,user]").Raw; got != `["Ada","client",""]` {
		t.Errorf("the decider is %s", got)
	}
}

func TestFilesAndRefusals(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"GET", "/elsewhere", "", 404, ""},
		{"GET", "/console/thread/history?id=a.b", "", 200, "<title>Stepmesh"},
		{"GET", "/console/style.css", "", 200, "@font-face"},
		{"GET", "/console/missing.js", "", 404, ""},
		{"POST", "/console/api/DeleteThread", "{}", 405, ""},
		{"POST", "/console/api/GetThread", "{", 400, "no GetThreadRequest"},
		{"POST", "/console/api/GetThread", `{"thread":"t"}`, 400, "unknown field"},
		{"POST", "/console/api/GetThread", strings.Repeat(" ", 5000), 413, "4096 bytes"},
		{
			"POST",
			"/console/api/WatchRun",
			`{"namespace":"shop","threadId":"t","runId":"r"}`,
			404,
			"ERROR_CODE_NOT_FOUND",
		},
	} {
		who := map[string]string{"GET": "nobody", "POST": "admin"}[c.method]
		got := s.send(who, c.method, c.path, strings.NewReader(c.body))
		if got.Code != c.status || !strings.Contains(got.Body.String(), c.says) {
			t.Errorf("%s %s: %d %.200s", c.method, c.path, got.Code, got.Body)
		}
		policy := got.Header().Get("Content-Security-Policy")
		if strings.HasPrefix(c.path, console.Path) && !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s has the policy %q", c.path, policy)
		}
	}
	tag := s.send("nobody", http.MethodGet, "/console/console.js", nil).Header().Get("ETag")
	got := s.send("nobody", http.MethodGet, "/console/console.js", nil, "If-None-Match", tag)
	if got.Code != http.StatusNotModified {
		t.Errorf("a cached file gave %d", got.Code)
	}
}

func TestLeanReads(t *testing.T) {
	t.Parallel()
	s := start(t)
	const thread = "count-to-five"
	const withoutState = true
	full := s.watch(thread, !withoutState)
	lean := s.watch(thread, withoutState)
	withState := func(events []gjson.Result) int {
		return len(slices.DeleteFunc(slices.Clone(events), func(e gjson.Result) bool {
			return !strings.Contains(string(must(base64.StdEncoding.DecodeString(e.Get("data").Str))), `"to":5`)
		}))
	}
	if len(full) != len(lean) || withState(full) == 0 || withState(lean) != 0 {
		t.Errorf("%d of %d events have the state, and without it %d of %d",
			withState(full), len(full), withState(lean), len(lean))
	}
	starts := slices.DeleteFunc(lean,
		func(e gjson.Result) bool { return e.Get("kind").Str != "EVENT_KIND_TASK_STARTED" })
	if len(starts) != 11 {
		t.Errorf("%d tasks started", len(starts))
	}
	for _, e := range starts {
		queued := e.Get("queuedAt").Time()
		if queued.Before(full[0].Get("run.createdAt").Time()) || queued.After(e.Get("time").Time()) {
			t.Errorf("the time of queuing is wrong in %s", e)
		}
	}

	history := s.ok("ListHistory", `"threadId":"count-to-five"`)
	outline := s.ok("ListHistory", `"threadId":"count-to-five","withoutValues":true`)
	const shape = "states.#.[checkpoint,parent,next,step,tasks.#.[id,node,attempts]]"
	const results = `states.#.tasks.#(result!="")#.node|@flatten|#`
	if history.Get(results).Int() != 12 || outline.Get(results).Int() != 0 {
		t.Errorf("%s tasks have results, and without values %s", history.Get(results), outline.Get(results))
	}
	if outline.Get(shape).Raw != history.Get(shape).Raw || outline.Get(`states.#(values!="")#|#`).Int() != 0 ||
		history.Get(`states.#(values!="")#|#`).Int() != 13 {
		t.Errorf("the history is %s, and without values %s", history, outline)
	}

	first := s.ok("SearchThreads", `"idContains":"OW","limit":1`)
	if got := first.Get("threads.#.id").Raw; got != `["tidal-power"]` {
		t.Errorf("found %s", got)
	}
	rest := s.ok("SearchThreads",
		fmt.Sprintf(`"idContains":"-","graph":"counter","pageToken":%q`, first.Get("nextPageToken").Str))
	if got := rest.Get("threads.#.id").Raw; got != `["count-to-five"]` {
		t.Errorf("then found %s", got)
	}
}
