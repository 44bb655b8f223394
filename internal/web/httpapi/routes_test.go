package httpapi

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/security"
)

// reads says, apart from the table, which routes a reader may call. For MCP and A2A that depends on the method.
func reads(pattern string) bool {
	return strings.HasPrefix(pattern, "GET") || strings.Contains(pattern, "/mcp") ||
		strings.Contains(pattern, "/a2a/") || strings.HasSuffix(pattern, "/stream/events") ||
		slices.Contains(strings.Fields("search count versions history checkpoint namespaces"),
			filepath.Base(pattern))
}

func TestEveryRouteChecksItsToken(t *testing.T) {
	t.Parallel()
	var file authfile.File
	tokens := map[string]authfile.Entry{"": {}, "smt_wrong": {}}
	for _, role := range authfile.Roles {
		for _, namespace := range []string{"ours", "theirs", "*"} {
			token, hash := authfile.NewToken()
			tokens[token] = authfile.Entry{
				Name:      role + " of " + namespace,
				Role:      role,
				Namespace: namespace,
				SHA256:    hash,
			}
			file.Tokens = append(file.Tokens, tokens[token])
		}
	}
	path := filepath.Join(t.TempDir(), "tokens.json")
	must(t, os.WriteFile(path, encode(file), 0o600))
	a := start(t, coordinator.Config{Security: security.Config{AuthFile: path}})
	for token, grant := range tokens {
		if grant.Name == "worker of ours" {
			a.mesh.Serve(t, nodeworker.Config{Namespace: "ours", Security: security.Config{Token: token}}, graphs()...)
		}
	}
	holding := map[string]api{}
	for token, grant := range tokens {
		holding[grant.Name] = a.with("X-Api-Key", token)
		for i, route := range routes() {
			caller := holding[grant.Name]
			if i%2 == 0 {
				caller = a.with("Authorization", "Bearer "+token)
			}
			want := 0
			switch {
			case route.pattern == "GET /ok":
			case grant.Role == "":
				want = http.StatusUnauthorized
			case grant.Namespace == "theirs", grant.Role == authfile.Worker, grant.Role == authfile.Monitor,
				grant.Role == authfile.Reader && !reads(route.pattern),
				grant.Role == authfile.Client && !reads(route.pattern) && strings.Contains(route.pattern, " /limits/"):
				want = http.StatusForbidden
			}
			// The body is broken, so that a refusal shows that the token was looked at first.
			request := pathParameter.ReplaceAllString(route.pattern, "x")
			response := caller.with(namespaceHeader, "ours").send(request, "{")
			_ = response.body.Close()
			if want == 0 && (response.status == 401 || response.status == 403) || want != 0 && response.status != want {
				t.Errorf("%q got %d from %s, want %d", grant.Name, response.status, route.pattern, want)
			}
		}
	}

	thread := holding["client of ours"].thread()
	holding["reader of ours"].ok("GET "+thread, "")
	holding["reader of *"].with(namespaceHeader, "ours").ok("GET "+thread, "")
	holding["admin of *"].expect(404, "GET "+thread, "")
	holding["admin of theirs"].expect(404, "GET "+thread, "")
	holding["reader of ours"].expect(403, "GET "+thread+"/runs/x/stream?cancel_on_disconnect=1", "")
	reader := holding["reader of ours"]
	reader.has(reader.rpc("/mcp", "tools/list", "{}"), "result.tools.#", "2")
	reader.speakingMCP().expect(403, "POST /mcp", rpcBody("tools/call", `{"name":"chat"}`))
	task := holding["client of ours"].rpc("/a2a/chat", "SendMessage", telling("ask", "")).Get("result.task.id").Raw
	reader.has(reader.rpc("/a2a/chat", "GetTask", `{"id":`+task+`}`), "result.id", task)
	reader.expect(403, "POST /a2a/chat", rpcBody("CancelTask", `{"id":`+task+`}`))
	reader.expect(403, "POST /a2a/chat", rpcBody("SendMessage", telling("hi", "")))
	reader.expect(403, "POST /a2a/chat", rpcBody("SendStreamingMessage", telling("hi", "")))
	socket, _ := reader.dial(thread)
	socket.ask("run.start", saying("hi"), "permission_denied")
	holding["admin of *"].with(namespaceHeader, "No good").expect(422, "GET "+thread, "")
}

var (
	document = sync.OnceValue(func() gjson.Result { return gjson.ParseBytes(openAPI(routes())) })
	patterns = sync.OnceValue(func() *http.ServeMux {
		mux := http.NewServeMux()
		for _, route := range routes() {
			mux.Handle(route.pattern, http.NotFoundHandler())
		}
		return mux
	})
	compiled sync.Map
)

func operationOf(pattern string) gjson.Result {
	method, path, _ := strings.Cut(pattern, " ")
	return document().Get("paths").Map()[path].Get(strings.ToLower(method))
}

func schemaIn(t testing.TB, described gjson.Result) *jsonschema.Schema {
	text := described.Get("content.application/json.schema").Raw
	if known, ok := compiled.Load(text); ok {
		return known.(*jsonschema.Schema)
	}
	schema, err := spec.CompileSchema(fmt.Appendf(nil, `{"allOf":[%s],"components":%s}`, text,
		document().Get("components").Raw))
	must(t, err)
	compiled.Store(text, schema)
	return schema
}

func checkDocumented(t testing.TB, request string, status int, body []byte) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	_, pattern := patterns().Handler(httptest.NewRequestWithContext(t.Context(), method, path, nil))
	responses := operationOf(pattern).Get("responses")
	key := strconv.Itoa(status)
	if status >= 400 {
		key = "default"
	}
	if described := responses.Get(key); !described.Exists() || described.Get("content").Exists() != (len(body) > 0) {
		t.Errorf("%s answered %d %s, and the document has %s", request, status, body, responses.Raw)
	} else if len(body) > 0 {
		if err := spec.Fit(schemaIn(t, described), bytes.TrimSpace(body)); err != nil {
			t.Errorf("%s answered %.500s, which does not fit the document: %v", request, body, err)
		}
	}
}

func TestTheDocumentHasEveryRouteAndNoOther(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{})
	operations := 0
	for _, methods := range a.ok("GET /openapi.json", "").Get("paths").Map() {
		operations += len(methods.Map())
	}
	if operations != len(routes())+1 { // the port serves /metrics
		t.Errorf("it has %d operations for %d routes", operations, len(routes()))
	}
	for _, route := range routes() {
		operation := operationOf(route.pattern)
		a.has(operation, `parameters.#(in=="path")#|#`, strconv.Itoa(strings.Count(route.pattern, "{")))
		if body := operation.Get("requestBody"); body.Exists() {
			schemaIn(t, body)
		}
	}
	a.has(document(), "components.schemas.RunCreation.required", `["assistant_id"]`)
	a.has(document(), "components.schemas.ThreadSearch.properties.limit.type", `"integer"`)
	a.has(a.ok("GET /info", ""), "flags.crons", "true")
}

func TestAnUnknownRouteIsRefusedInJSON(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{})
	refusals := map[string]string{
		"GET /threads/x/y":  "404 []",
		"GET /store":        "404 []",
		"PUT /threads":      "405 [POST]",
		"POST /store/items": "405 [GET PUT DELETE]",
	}
	for request, want := range refusals {
		response := a.send(request, "")
		body, err := io.ReadAll(response.body)
		must(t, err)
		got := fmt.Sprint(response.status, response.header.Values("Allow"))
		if got != want || !strings.Contains(gjson.GetBytes(body, "message").Str, request) {
			t.Errorf("%s: got %s %s, want %s", request, got, body, want)
		}
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	stream := "POST " + thread + "/runs/stream"
	for _, c := range []struct {
		status               int
		request, body, cause string
	}{
		{400, stream, `{"assistant_id":`, "not JSON"},
		{400, stream, "{\"assistant_id\":\"\xff\"}", "UTF-8"},
		{400, stream, strings.Repeat("[", 100_000), "nests deeper"},
		{400, "GET /threads/%ff", "", "UTF-8"},
		{413, stream, saying(strings.Repeat("x", 1<<20)), "limit of 1048576"},
		{422, stream, `[]`, "must be an object"},
		{422, stream, `null`, "assistant_id is required"},
		{422, stream, saying("x", `"metadata":[]`), "metadata must be an object"},
		{422, stream, saying("x", `"config":{"recursion_limit":-1}`), "config.recursion_limit must be a whole number"},
		{422, stream, saying("x", `"stream_mode":["values","nonsense"]`), "nonsense"},
		{422, stream, saying("x", `"stream_mode":5`), "stream_mode must be a list"},
		{422, stream, saying("x", `"interrupt_before":"nowhere"`), "nowhere"},
		{422, stream, saying("x", `"command":{"resume":1}`), "not both"},
		{422, stream, `{"assistant_id":"chat","input":5}`, "JSON object"},
		{422, stream, `{"assistant_id":"chat"}`, "no input"},
		{422, stream, `{"assistant_id":"chat","command":{"goto":[5]}}`, "command.goto"},
		{422, stream, `{"assistant_id":"chat","command":{"update":[1]}}`, "command.update"},
		{404, stream, `{"assistant_id":"chit"}`, "chat, nested"},
		{404, stream, saying("x", `"checkpoint_id":"nonsense"`), "no checkpoint"},
		{404, "POST /threads/none/runs/wait", saying("x"), "no thread"},
		{422, stream, saying("x", `"stream_mode":"events"`), "events"},
		{422, stream, saying("x", `"webhook":"/hook"`), "webhook"},
		{422, stream, saying("x", `"after_seconds":-5`), "after_seconds"},
		{422, "POST /threads", `{"ttl":{"ttl":-1}}`, "ttl.ttl"},
		{422, "POST /threads", `{"ttl":{"ttl":1e30}}`, "ttl.ttl"},
		{422, "PATCH " + thread, `{"ttl":{"strategy":"keep"}}`, "ttl.strategy"},
		{422, "POST /threads/search", `{"extract":{"a":"state.x"}}`, "start with values"},
		{422, "POST /threads/search", `{"extract":{"a b":"values"}}`, "key of extract"},
		{422, "POST /threads/prune", `{}`, "thread_ids"},
		{422, "POST /threads/prune", `{"thread_ids":[],"strategy":"all"}`, "strategy"},
		{422, "POST /runs/cancel", `{}`, "either a status"},
		{422, "POST /runs/cancel", `{"status":"all","thread_id":"x"}`, "either a status"},
		{422, "POST /runs/batch", `[]`, "at least one"},
		{422, "POST /runs/batch", `{}`, "list of runs"},
		{422, "POST /runs/batch", "[" + strings.Repeat("{},", maxLimit) + "{}]", "at most 1000"},
		{422, "GET " + thread + "/stream?stream_modes=values", "", "stream_modes"},
		{426, "GET " + thread + "/stream/events", "", "WebSocket"},
		{422, "POST /mcp", `{"params":[` + strings.Repeat("0,", maxEntries+1) + `0]}`, "limit"},
		{405, "GET /mcp", "", "no sessions"},
		{404, "DELETE /mcp", "", "no sessions"},
		{422, "POST /threads", `{"supersteps":[{}]}`, "no graph"},
		{422, "POST /threads", `{"metadata":{"graph_id":"chat"},"supersteps":[{}]}`, "must have updates"},
		{422, stream, saying("x", `"durability":"never"`), "durability must be"},
		{422, "POST /store/items/search", `{"query":"cats"}`, "no index"},
		{422, "POST /threads/search", `{"limit":"5"}`, "limit must be"},
		{422, "POST /threads/search", `{"limit":1001}`, "at most 1000"},
		{
			422,
			"POST /threads/search",
			`{"values":{"a":"` + strings.Repeat("x", maxPatternBytes) + `"}}`,
			"over the limit",
		},
		{
			422,
			"POST /threads/count",
			`{"metadata":{"a":[[0` + strings.Repeat(",0", maxPatternItems-1) + `]]}}`,
			"101 items",
		},
		{422, "POST /threads/count", `{"values":[]}`, "values must be an object"},
		{422, "POST /threads/search", `{"status":"tired"}`, "tired"},
		{422, "POST /threads/search", `{"sort_by":"size"}`, "size"},
		{422, "GET " + thread + "/runs?limit=-1", "", "limit"},
		{422, "GET " + thread + "/state?subgraphs=maybe", "", "subgraphs"},
		{422, "POST " + thread + "/state", `{"values":{}}`, "no graph yet"},
		{422, "POST " + thread + "/history", `{"before":5}`, "before must be"},
		{422, "POST " + thread + "/stream/events", `{"channels":["gossip"]}`, "gossip"},
		{404, "POST /threads/none/history", "", "no thread"},
		{404, "PATCH /threads/none", "{}", "no thread"},
		{404, "DELETE /threads/none", "", "no thread"},
		{404, "GET /threads/none/runs", "", "no thread"},
		{404, "GET " + thread + "/runs/none/join", "", "no run"},
		{404, "POST /assistants", `{"graph_id":"chit"}`, "no graph"},
		{422, "POST /assistants", `{"graph_id":"chat","assistant_id":"mine"}`, "UUID"},
		{422, "POST /assistants", `{"graph_id":"chat","config":{"tags":5}}`, "config.tags"},
		{422, "PUT /store/items", `{"namespace":["a.b"],"key":"k","value":{}}`, "full stop"},
		{422, "PUT /store/items", `{"namespace":["a"],"key":"k"}`, "value must be"},
		{422, "GET /store/items?key=k", "", "namespace"},
	} {
		if message := a.expect(c.status, c.request, c.body).Get("message").Str; !strings.Contains(message, c.cause) {
			t.Errorf("%s %.80s: the message is %q, which lacks %q", c.request, c.body, message, c.cause)
		}
	}
	a.has(a.ok("GET "+thread+"/runs", ""), "#", "0")
	a.has(a.ok("GET "+thread, ""), "metadata", "{}")
	a.has(a.ok("POST /threads/count", ""), "@this", "1")

	unset := `"webhook":null,"after_seconds":0,"command":null,"config":null,` +
		`"stream_mode":null,"checkpoint":null,"unknown":1`
	a.has(a.ok("POST /runs/wait", "\ufeff"+saying("héllo 世界", unset)+"\r\n"), "messages.1.content", `"héllo 世界"`)
}
