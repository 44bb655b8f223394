package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/auth"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
)

func byName(_ context.Context, r *http.Request) (*auth.User, error) {
	name, signedIn := strings.CutPrefix(r.Header.Get("Authorization"), "User ")
	if !signedIn {
		return nil, &auth.Denial{
			Status:  http.StatusUnauthorized,
			Message: "Sign in.",
			Header:  http.Header{"Www-Authenticate": {"User"}},
		}
	}
	return &auth.User{Identity: name, Details: map[string]any{"key": r.Header.Get("X-Api-Key")}}, nil
}

// ownOnly gives each user their own threads, assistants and part of the store. The user "banned" has nothing.
func ownOnly(ctx context.Context, op *auth.Operation) (auth.Filter, error) {
	if op.User.Identity == "banned" {
		return auth.Forbid(ctx, op)
	}
	if op.Resource == "store" {
		path, _ := op.Value["namespace"].([]any)
		op.Value["namespace"] = append([]any{op.User.Identity}, path...)
		return nil, nil
	}
	// Only what is being created is labelled, so that nothing but the filter keeps users apart.
	if strings.HasPrefix(op.Action, "create") {
		op.Metadata()["owner"] = op.User.Identity
	}
	return auth.Filter{"owner": op.User.Identity}, nil
}

var owners = &auth.Rules{Authenticate: byName, On: map[string]auth.Handler{"*": ownOnly}}

func whoAmI() *graph.Graph {
	g := graph.New[chat]("who")
	g.Node("look", func(ctx context.Context, s *chat) (graph.Update, error) {
		given, err := graph.RunContext[any](ctx)
		return graph.Update{graph.Set(&s.Seen, any(fields{"user": auth.UserOf(ctx), "context": given}))}, err
	})
	g.Edge(graph.Start, "look", graph.End)
	return g.MustCompile()
}

func guarded(t testing.TB, rules *auth.Rules) api {
	a := start(t, coordinator.Config{})
	a.mesh.Serve(t, nodeworker.Config{Auth: rules}, append(graphs(), whoAmI())...)
	return a
}

func (a api) as(user string) api { return a.with("Authorization", "User "+user) }

// secret is in all that the victim stores.
const secret = "s3cret"

// belongings are one user's thread, run, assistant and item, as the values of a route's parameters.
type belongings struct{ *strings.Replacer }

func (a api) stock() belongings {
	created := a.ok("POST /assistants", `{"graph_id":"nested","name":"s3cret","context":{"key":"s3cret"}}`)
	assistant := created.Get("assistant_id").Str
	a.ok("PATCH /assistants/"+assistant, `{"description":"s3cret"}`)
	thread := a.ok("POST /threads", `{"metadata":{"topic":"s3cret"}}`).Get("thread_id").Str
	webhook := `"webhook":"` + a.url + `/nowhere"`
	run := a.ok(
		"POST /threads/"+thread+"/runs",
		saying(secret, `"metadata":{"topic":"s3cret"}`, webhook),
	).Get(
		"run_id",
	).Str
	a.ok("GET /threads/"+thread+"/runs/"+run+"/join", "")
	a.expect(http.StatusNoContent, "PUT /store/items", `{"namespace":["s3cret"],"key":"k","value":{"text":"s3cret"}}`)
	checkpoint := a.ok("GET /threads/"+thread+"/state", "").Get("checkpoint.checkpoint_id").Str
	cron := a.ok("POST /threads/"+thread+"/runs/crons", saying(secret, `"schedule":"@yearly"`)).Get("cron_id").Str
	delivery := a.ok("GET /threads/"+thread+"/webhooks", "").Get("0.delivery_id").Str
	return belongings{strings.NewReplacer(
		"{assistant_id}", assistant, "{thread_id}", thread, "{run_id}", run,
		"{checkpoint_id}", checkpoint, "{namespace}", "x", "{cron_id}", cron, "{delivery_id}", delivery,
		"{tool}", toolName(&pb.Assistant{Id: assistant, Name: secret}),
	)}
}

// snapshot reads all that the user can see.
func (a api) snapshot(b belongings) string {
	var all []string
	for _, request := range []string{
		"POST /threads/search", "GET /threads/{thread_id}/runs", "POST /threads/{thread_id}/history",
		"POST /assistants/search", "POST /assistants/{assistant_id}/versions", "POST /store/items/search",
		"POST /runs/crons/search",
	} {
		all = append(all, a.ok(b.Replace(request), "").Raw)
	}
	return strings.Join(all, "\n")
}

// attempt returns a status, and the reply up to its end or up to the secret.
func (a api) attempt(b belongings, request, body string) (int, string) {
	if strings.Contains(request, "/mcp") {
		a = a.speakingMCP()
	} else {
		a = a.with("Last-Event-ID", "-1")
	}
	response := a.send(b.Replace(request), b.Replace(body))
	defer response.body.Close()
	var text []byte
	for piece := make([]byte, 4096); !strings.Contains(string(text), secret); {
		n, err := response.body.Read(piece)
		text = append(text, piece[:n]...)
		if errors.Is(err, io.EOF) {
			break
		}
		must(a, err)
	}
	return response.status, string(text)
}

// trial is a request that reaches for the belongings, and that their owner may make.
type trial struct{ query, body string }

func trials() map[string][]trial {
	const (
		assistant = "/assistants/{assistant_id}"
		thread    = "/threads/{thread_id}"
		run       = thread + "/runs/{run_id}"
	)
	bare := []trial{{}}
	with := func(bodies ...string) (all []trial) {
		for _, body := range bodies {
			all = append(all, trial{body: body})
		}
		return all
	}
	onThread := with(saying("hello"), saying("hello", `"if_not_exists":"create"`),
		`{"assistant_id":"chat","checkpoint_id":"{checkpoint_id}"}`)
	byAssistant := with(`{"assistant_id":"{assistant_id}","input":{"messages":[{"type":"human","content":"hello"}]}}`)
	return map[string][]trial{
		"POST /assistants": with(
			`{"graph_id":"chat","assistant_id":"{assistant_id}","if_exists":"do_nothing"}`,
		),
		"POST /assistants/search":                     with("", `{"metadata":{"owner":"alice"}}`),
		"POST /assistants/count":                      with("", `{"metadata":{"owner":"alice"}}`),
		"GET " + assistant:                            bare,
		"PATCH " + assistant:                          with(`{"name":"mine","metadata":{"owner":"bob"}}`),
		"DELETE " + assistant:                         {{}, {query: "?delete_threads=true"}},
		"POST " + assistant + "/versions":             bare,
		"POST " + assistant + "/latest":               with(`{"version":1}`),
		"GET " + assistant + "/graph":                 bare,
		"GET " + assistant + "/schemas":               bare,
		"GET " + assistant + "/subgraphs":             bare,
		"GET " + assistant + "/subgraphs/{namespace}": bare,

		"POST /threads": with(`{"thread_id":"{thread_id}","if_exists":"do_nothing"}`),
		"POST /threads/search": with("", `{"metadata":{"owner":"alice"}}`, `{"ids":["{thread_id}"]}`,
			`{"values":{"messages":[]},"sort_by":"status"}`),
		"POST /threads/count": with("", `{"metadata":{"owner":"alice"}}`,
			`{"ids":["{thread_id}"]}`),
		"GET " + thread:                            bare,
		"PATCH " + thread:                          with(`{"metadata":{"owner":"bob"}}`, `{"ttl":{"ttl":5}}`),
		"DELETE " + thread:                         bare,
		"POST " + thread + "/copy":                 bare,
		"GET " + thread + "/state":                 bare,
		"GET " + thread + "/state/{checkpoint_id}": bare,
		"POST " + thread + "/state/checkpoint":     bare,
		"POST " + thread + "/state":                with(`{"values":{"seen":1}}`),
		"GET " + thread + "/history":               bare,
		"POST " + thread + "/history":              bare,

		"POST " + thread + "/runs":        onThread,
		"POST " + thread + "/runs/stream": onThread,
		"POST " + thread + "/runs/wait":   onThread,
		"POST /runs":                      byAssistant,
		"POST /runs/stream":               byAssistant,
		"POST /runs/wait":                 byAssistant,
		"GET " + thread + "/runs":         bare,
		"GET " + run:                      bare,
		"DELETE " + run:                   bare,
		"GET " + run + "/join":            {{}, {query: "?cancel_on_disconnect=1"}},
		"GET " + run + "/stream":          bare,
		"POST " + run + "/cancel":         bare,

		"POST /runs/batch":           with("[" + byAssistant[0].body + "]"),
		"POST /runs/cancel":          with(`{"status":"all"}`, `{"thread_id":"{thread_id}","run_ids":["{run_id}"]}`),
		"GET " + thread + "/stream":  bare,
		"GET " + thread + "/storage": bare,
		"POST /threads/prune": with(`{"thread_ids":["{thread_id}"]}`,
			`{"thread_ids":["{thread_id}"],"strategy":"keep_latest"}`),

		"POST /runs/crons": with(
			`{"assistant_id":"{assistant_id}","schedule":"@yearly"}`,
		),
		"POST " + thread + "/runs/crons": with(`{"assistant_id":"chat","schedule":"@yearly"}`),
		"POST /runs/crons/search":        with("", `{"thread_id":"{thread_id}"}`),
		"POST /runs/crons/count":         bare,
		"GET /runs/crons/{cron_id}":      bare,
		"PATCH /runs/crons/{cron_id}": with(
			`{"enabled":false}`,
			`{"input":{},"metadata":{"topic":"mine"}}`,
		),
		"DELETE /runs/crons/{cron_id}":                      bare,
		"POST " + thread + "/events":                        with(`{"name":"paid"}`),
		"GET " + thread + "/webhooks":                       bare,
		"POST " + thread + "/webhooks/{delivery_id}/resend": bare,

		"POST /mcp": with(rpcBody("tools/list", "{}"),
			rpcBody("tools/call", `{"name":"{tool}","arguments":{"messages":"hello"}}`)),
		"POST /a2a/{assistant_id}":                            with(rpcBody("SendMessage", telling("hello", ""))),
		"GET /a2a/{assistant_id}":                             bare,
		"GET /a2a/{assistant_id}/.well-known/agent-card.json": bare,
		"GET /a2a/{assistant_id}/.well-known/agent.json":      bare,
		"GET /.well-known/agent-card.json":                    {{query: "?assistant_id={assistant_id}"}},

		"POST " + thread + "/commands": with(`{"id":1,"method":"run.start","params":`+saying("hello")+`}`,
			`{"id":1,"method":"agent.getTree"}`),
		"POST " + thread + "/stream/events": with(`{"channels":["values"]}`),

		"PUT /store/items": with(`{"namespace":["s3cret"],"key":"k","value":{}}`,
			`{"namespace":["alice","s3cret"],"key":"k","value":{}}`),
		"GET /store/items": {{query: "?namespace=s3cret&key=k"}, {query: "?namespace=alice.s3cret&key=k"}},
		"DELETE /store/items": with(`{"namespace":["s3cret"],"key":"k"}`,
			`{"namespace":["alice","s3cret"],"key":"k"}`),
		"POST /store/items/search": with("", `{"namespace_prefix":["alice"]}`),
		"POST /store/namespaces":   with("", `{"prefix":["*"]}`),
	}
}

// told reports whether a reply to someone who has nothing says more than that there is nothing.
func told(status int, text string) bool {
	nothing := []string{"", "[]", "0", "null", `{"items":[]}`, `{"namespaces":[]}`}
	if strings.Contains(text, `"tools":[]`) || strings.Contains(text, "there is no tool") {
		return false
	}
	refusedCommand := strings.HasPrefix(text, `{"type":"error"`) && strings.Contains(text, "there is no thread")
	return strings.Contains(text, secret) || status == http.StatusAccepted || status == http.StatusOK &&
		!slices.Contains(nothing, text) && !refusedCommand
}

func TestNoRouteShowsOrChangesAnotherUsersData(t *testing.T) {
	t.Parallel()
	a := guarded(t, owners)
	public := []string{"GET /ok", "GET /info", "GET /openapi.json", "GET /docs"}
	// These show nothing to anyone, or are no plain HTTP. Other tests try them.
	apart := []string{"GET /mcp", "DELETE /mcp", "GET /threads/{thread_id}/stream/events", "POST /events"}
	known := trials()
	alice := a.as("alice")
	hers := a.as("alice").stock()
	before := alice.snapshot(hers)
	for i, route := range routes() {
		if slices.Contains(public, route.pattern) {
			if status, text := a.attempt(hers, route.pattern, ""); status != http.StatusOK {
				t.Errorf("%s: got %d %s", route.pattern, status, text)
			}
			continue
		}
		if slices.Contains(apart, route.pattern) {
			a.expect(http.StatusUnauthorized, hers.Replace(route.pattern), "")
			continue
		}
		if strings.Contains(route.pattern, "/limits") {
			a.expect(http.StatusUnauthorized, route.pattern, "")
			alice.expect(http.StatusForbidden, route.pattern, "")
			continue
		}
		if len(known[route.pattern]) == 0 {
			t.Errorf("%s has no trial here; give it a permit, and add one", route.pattern)
		}
		for j, try := range known[route.pattern] {
			request := route.pattern + try.query
			wanted := map[*api]int{&a: http.StatusUnauthorized, new(a.as("banned")): http.StatusForbidden}
			for caller, want := range wanted {
				if status, text := caller.attempt(hers, request, try.body); status != want {
					t.Errorf("%s %s: got %d %s, want %d", request, try.body, status, text, want)
				}
			}
			if status, text := a.as(fmt.Sprint("bob", i, "-", j)).attempt(hers, request, try.body); told(status, text) {
				t.Errorf("%s %s: another user got %d %s", request, try.body, status, text)
			}
			if after := alice.snapshot(hers); after != before {
				t.Fatalf("%s %s: another user changed\n%s\ninto\n%s", request, try.body, before, after)
			}
			// The same request works for an owner, so the refusals above were not for some other fault in it.
			owner := a.as(fmt.Sprint("owner", i, "-", j))
			status, text := owner.attempt(owner.stock(), request, try.body)
			hasNoActiveRun := route.pattern == "POST /runs/cancel" && strings.Contains(text, "pending or running")
			isError := strings.HasPrefix(text, `{"type":"error"`) || strings.Contains(text, `"error":{"code"`)
			if status >= 300 && !hasNoActiveRun || isError {
				t.Errorf("%s %s: the owner got %d %s", request, try.body, status, text)
			}
		}
	}
}

func TestFiltersApplyBeforePagesAreCut(t *testing.T) {
	t.Parallel()
	shared := func(_ context.Context, op *auth.Operation) (auth.Filter, error) {
		name := op.User.Identity
		return auth.Filter{"$or": []auth.Filter{{"owner": name}, {"guests": auth.Filter{"$contains": name}}}}, nil
	}
	a := guarded(t, &auth.Rules{Authenticate: byName, On: map[string]auth.Handler{"threads": shared}})
	for i := range 30 {
		metadata := []string{`"owner":"alice"`, `"owner":"bob"`, `"owner":"bob","guests":["eve","alice"]`}[i%3]
		a.as("bob").ok("POST /threads", fmt.Sprintf(`{"thread_id":"t%02d","metadata":{%s}}`, i, metadata))
	}
	a.has(a.as("alice").ok("POST /threads/search", `{"limit":3,"offset":2}`), "#.thread_id", `["t26","t24","t23"]`)
	a.has(a.as("alice").ok("POST /threads/count", ""), "@this", "20")
	a.has(a.as("eve").ok("POST /threads/count", `{"metadata":{"owner":"alice"}}`), "@this", "0")
}

func TestAFilterIsCheckedWithTheWrite(t *testing.T) {
	t.Parallel()
	var a api
	// The thread changes hands after the handler has looked, and before the write.
	giveAway := func(ctx context.Context, op *auth.Operation) (auth.Filter, error) {
		_, err := a.mesh.PutThread(ctx, op.Value["thread_id"].(string),
			client.ThreadSettings{Metadata: map[string]any{"owner": "bob"}})
		return auth.Filter{"owner": op.User.Identity}, err
	}
	a = guarded(t, &auth.Rules{Authenticate: byName, On: map[string]auth.Handler{
		"*": ownOnly, "threads.update": giveAway, "threads.delete": giveAway, "threads.create_run": giveAway,
	}})
	requests := map[string]string{
		"PATCH %s":     `{"metadata":{"owner":"alice"}}`,
		"DELETE %s":    "",
		"POST %s/runs": saying("x"),
	}
	for request, body := range requests {
		thread := a.as("alice").thread()
		a.as("alice").expect(http.StatusNotFound, fmt.Sprintf(request, thread), body)
		a.has(a.as("bob").ok("GET "+thread, ""), "metadata", `{"owner":"bob"}`)
	}
}

func TestANodeKnowsItsUserAndNoCallerCanClaimAnother(t *testing.T) {
	t.Parallel()
	claims := `{"langgraph_auth_user_id":"bob","plan":"free"}`
	alice := guarded(t, owners).as("alice")
	seen := alice.ok("POST /runs/wait", `{"assistant_id":"who","input":{},"context":`+claims+`}`).Get("seen")
	if got := seen.Get("user.Identity").Str + seen.Get("context").Raw; got != `alice{"plan":"free"}` {
		t.Errorf("the node saw %s", seen.Raw)
	}
}

func TestHandlersChangeRunsAndFailClosed(t *testing.T) {
	t.Parallel()
	a := guarded(t, &auth.Rules{Authenticate: byName, On: map[string]auth.Handler{
		"threads.create_run": func(_ context.Context, op *auth.Operation) (auth.Filter, error) {
			op.Value["kwargs"].(map[string]any)["context"] = nil
			return nil, nil
		},
		"threads.search": func(context.Context, *auth.Operation) (auth.Filter, error) {
			return auth.Filter{"owner": auth.Filter{"$like": "a"}}, nil
		},
		"threads": func(context.Context, *auth.Operation) (auth.Filter, error) {
			return nil, errors.New("password hunter2")
		},
		"store": func(context.Context, *auth.Operation) (auth.Filter, error) { panic("password hunter2") },
	}}).as("alice")
	a.has(a.ok("POST /runs/wait", `{"assistant_id":"who","input":{},"context":{"plan":"gold"}}`),
		"seen.context", "null")
	causes := map[string]string{
		"POST /threads/search":   "$like",
		"POST /threads":          "log says why",
		"POST /store/namespaces": "log says why",
	}
	for request, cause := range causes {
		message := a.expect(http.StatusInternalServerError, request, "").Get("message").Str
		if !strings.Contains(message, cause) || strings.Contains(message, "hunter2") {
			t.Errorf("%s: the message is %q", request, message)
		}
	}
	// A stranger is not told what else is wrong, whether the body is read before they are known or after.
	for _, body := range []string{"{", `{"assistant_id":"missing"}`, saying(strings.Repeat("x", strangersBytes))} {
		a.with("Authorization", "").expect(http.StatusUnauthorized, "POST /runs", body)
	}
	refused := a.with("Authorization", "").send("POST /threads", "")
	if refused.header.Get("WWW-Authenticate") != "User" {
		t.Errorf("a denial lost its header: %v", refused.header)
	}
}

func TestANamespaceStaysGuardedUntilAnOperatorSaysOtherwise(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...) // this worker has no auth, and goes on serving
	stop := a.mesh.Serve(t, nodeworker.Config{Auth: owners}, graphs()...)
	thread := a.as("alice").thread()
	if err := a.mesh.TurnOffAuth(t.Context()); client.Code(err) != fault.InvalidArgument {
		t.Fatalf("auth was turned off under a worker that has it: %v", err)
	}
	stop()
	a.mesh.Serve(t, nodeworker.Config{}, graphs()...)
	must(t, a.mesh.ResetProject(t.Context()))
	a.as("alice").expect(http.StatusServiceUnavailable, "GET "+thread, "")

	stop = a.mesh.Serve(t, nodeworker.Config{Auth: owners}, graphs()...)
	a.as("alice").ok("GET "+thread, "")
	a.expect(http.StatusUnauthorized, "GET "+thread, "")
	stop()
	a.expect(http.StatusServiceUnavailable, "GET "+thread, "")
	must(t, a.mesh.TurnOffAuth(t.Context()))
	a.ok("GET "+thread, "")
}

func TestTokensAndCredentialsCombine(t *testing.T) {
	t.Parallel()
	var file authfile.File
	tokens := map[string]string{}
	for name, grant := range map[string]authfile.Entry{
		"client":    {Role: authfile.Client, Namespace: "default"},
		"reader":    {Role: authfile.Reader, Namespace: "default"},
		"worker":    {Role: authfile.Worker, Namespace: "default"},
		"elsewhere": {Role: authfile.Admin, Namespace: "other"},
		"expired":   {Role: authfile.Admin, Namespace: "*", Expires: time.Now().Add(-time.Hour)},
	} {
		grant.Name = name
		tokens[name], grant.SHA256 = authfile.NewToken()
		file.Tokens = append(file.Tokens, grant)
	}
	path := filepath.Join(t.TempDir(), "tokens.json")
	must(t, os.WriteFile(path, encode(file), 0o600))
	a := start(t, coordinator.Config{Security: security.Config{AuthFile: path}}).with(namespaceHeader, "default")
	a.mesh.Serve(t, nodeworker.Config{Auth: owners, Security: security.Config{Token: tokens["worker"]}}, whoAmI())
	alice := a.as("alice")
	thread := alice.thread()

	// A token that a proxy adds lets nobody past the project's auth, and the project never sees it.
	a.with("X-Api-Key", tokens["client"]).expect(http.StatusUnauthorized, "GET "+thread, "")
	a.as("bob").with("X-Api-Key", tokens["client"]).expect(http.StatusNotFound, "GET "+thread, "")
	a.has(alice.with("X-Api-Key", tokens["client"]).ok("POST /runs/wait", `{"assistant_id":"who","input":{}}`),
		"seen.user.Details.key", `""`)
	a.has(alice.with("X-Api-Key", "hers").ok("POST /runs/wait", `{"assistant_id":"who","input":{}}`),
		"seen.user.Details.key", `"hers"`)
	alice.with("X-Api-Key", tokens["reader"]).expect(http.StatusForbidden, "DELETE "+thread, "")

	wanted := map[string]int{tokens["reader"]: 200, tokens["elsewhere"]: 403, tokens["expired"]: 401, "guess": 401}
	for token, want := range wanted {
		alice.with(access.OperatorHeader, token).expect(want, "GET "+thread, "")
	}
	a.with(access.OperatorHeader, tokens["reader"]).expect(http.StatusForbidden, "DELETE "+thread, "")
	alice.with(namespaceHeader, "other").expect(http.StatusUnauthorized, "POST /threads/search", "")
}

func TestRulesWithAMisspeltNameAreRefused(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"thread", "threads.get", "store.read", "*.read", ""} {
		_, err := nodeworker.New(nodeworker.Config{Auth: &auth.Rules{
			Authenticate: byName,
			On:           map[string]auth.Handler{name: auth.Forbid},
		}}, whoAmI())
		if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", name)) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestAUsersCopyHasNoneOfTheOriginalsSettings(t *testing.T) {
	t.Parallel()
	a := guarded(t, &auth.Rules{Authenticate: byName})
	thread := a.as("alice").thread()
	a.as("alice").ok("POST "+thread+"/runs/wait", saying("ask", `"context":{"key":"s3cret"}`))
	copied := a.as("bob").ok("POST "+thread+"/copy", "").Get("thread_id").Str
	_, err := a.mesh.Start(t.Context(), client.Request{Thread: copied, Resume: "yes"})
	if client.Code(err) != fault.InvalidResume {
		t.Errorf("an operator's resume of the copy got %v", err)
	}
	a.has(a.as("bob").ok("POST /threads/"+copied+"/runs/wait", `{"assistant_id":"chat","command":{"resume":"yes"}}`),
		"messages.1.content", `"told yes"`)
}
