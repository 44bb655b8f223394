package httpapi

import (
	"runtime/debug"

	"github.com/stepmesh/stepmesh/internal/access"
)

type route struct {
	pattern string
	// rule is nil if no token is needed.
	rule *access.Rule
	handler
	summary string
	// query lists the route's query parameters, separated by spaces.
	query string
}

func routes() []route {
	const (
		assistant = "/assistants/{assistant_id}"
		thread    = "/threads/{thread_id}"
		run       = thread + "/runs/{run_id}"
	)
	read, write := &access.Read, &access.Write
	return []route{
		{"GET /ok", nil, handle((*call).ok), "Say that the port answers", ""},
		{"GET /info", read, handle((*call).info), "Give the version and the optional features", ""},
		{"GET /openapi.json", read, handle((*call).openAPI), "Give this document", ""},

		{"POST /assistants", write, handle((*call).createAssistant), "Create an assistant", ""},
		{"POST /assistants/search", read, handle((*call).searchAssistants), "Find assistants", ""},
		{"POST /assistants/count", read, handle((*call).countAssistants), "Count assistants", ""},
		{"GET " + assistant, read, handle((*call).getAssistant), "Read an assistant", ""},
		{"PATCH " + assistant, write, handle((*call).patchAssistant), "Make a new version of an assistant", ""},
		{"DELETE " + assistant, write, handle((*call).deleteAssistant), "Delete an assistant", ""},
		{"POST " + assistant + "/versions", read, handle((*call).assistantVersions), "List an assistant's versions", ""},
		{"POST " + assistant + "/latest", write, handle((*call).setLatest), "Choose an assistant's current version", ""},
		{"GET " + assistant + "/graph", read, handle((*call).drawGraph), "List a graph's nodes and edges", "xray"},
		{"GET " + assistant + "/schemas", read, handle((*call).graphSchemas), "Give a graph's JSON Schemas", ""},

		{"POST /threads", write, handle((*call).createThread), "Create a thread", ""},
		{"POST /threads/search", read, handle((*call).searchThreads), "Find threads", ""},
		{"POST /threads/count", read, handle((*call).countThreads), "Count threads", ""},
		{"GET " + thread, read, handle((*call).getThread), "Read a thread", ""},
		{"PATCH " + thread, write, handle((*call).patchThread), "Merge into a thread's metadata", ""},
		{"DELETE " + thread, write, handle((*call).deleteThread), "Delete a thread", ""},
		{"POST " + thread + "/copy", write, handle((*call).copyThread), "Copy a thread with its history", ""},
		{"GET " + thread + "/state", read, handle((*call).getState), "Read the newest state", "subgraphs"},
		{"GET " + thread + "/state/{checkpoint_id}", read, handle((*call).getState), "Read the state at a checkpoint", "subgraphs"},
		{"POST " + thread + "/state/checkpoint", read, handle((*call).stateAt), "Read the state at a checkpoint, or of a subgraph", ""},
		{"POST " + thread + "/state", write, handle((*call).updateState), "Edit the state", ""},
		{"POST " + thread + "/history", read, handle((*call).history), "List checkpoints, newest first", ""},

		{"POST " + thread + "/runs", write, handle((*call).createRun), "Start a run", ""},
		{"POST " + thread + "/runs/stream", write, handle((*call).streamRun), "Start a run and stream its events", ""},
		{"POST " + thread + "/runs/wait", write, handle((*call).waitRun), "Start a run and wait for its values", ""},
		{"POST /runs", write, handle((*call).createRun), "Start a run on a temporary thread", ""},
		{"POST /runs/stream", write, handle((*call).streamRun), "Stream a run on a temporary thread", ""},
		{"POST /runs/wait", write, handle((*call).waitRun), "Wait for a run on a temporary thread", ""},
		{"GET " + thread + "/runs", read, handle((*call).listRuns), "List runs, newest first", "limit offset status select"},
		{"GET " + run, read, handle((*call).getRun), "Read a run", ""},
		{"DELETE " + run, write, handle((*call).deleteRun), "Forget a run that has ended", ""},
		{"GET " + run + "/join", read, handle((*call).joinRun), "Wait for a run's values", "cancel_on_disconnect"},
		{"GET " + run + "/stream", read, handle((*call).joinStream), "Stream a run's events, after Last-Event-ID", "stream_mode cancel_on_disconnect"},
		{"POST " + run + "/cancel", write, handle((*call).cancelRun), "Stop a run", "wait action"},

		{"POST " + thread + "/commands", write, handle((*call).command), "Send a command of the thread protocol", ""},
		{"POST " + thread + "/stream/events", read, handle((*call).streamThread), "Stream the events of the thread protocol", ""},

		{"PUT /store/items", write, handle((*call).putItem), "Create or replace an item", ""},
		{"GET /store/items", read, handle((*call).getItem), "Read an item, or null", "namespace key"},
		{"DELETE /store/items", write, handle((*call).deleteItem), "Delete an item", ""},
		{"POST /store/items/search", read, handle((*call).searchItems), "Find items", ""},
		{"POST /store/namespaces", read, handle((*call).listNamespaces), "List the namespaces that hold items", ""},

		leftOut("POST /runs/crons", write, "crons"),
		leftOut("POST "+thread+"/runs/crons", write, "crons"),
		leftOut("POST /runs/crons/search", read, "crons"),
		leftOut("POST /runs/crons/count", read, "crons"),
		leftOut("PATCH /runs/crons/{cron_id}", write, "crons"),
		leftOut("DELETE /runs/crons/{cron_id}", write, "crons"),
		leftOut("POST /runs/batch", write, "starting runs in a batch"),
		leftOut("POST /runs/cancel", write, "cancelling runs in a batch"),
		leftOut("GET /runs/{run_id}/stream", read, "joining a run's stream without its thread"),
		leftOut("POST /threads/prune", write, "pruning threads by request"),
		leftOut("PATCH "+thread+"/state", write, "patching a state's metadata"),
		leftOut("GET "+thread+"/stream", read, "joining a thread's stream, other than by POST to stream/events"),
		leftOut("GET "+thread+"/stream/events", read, "the thread protocol over a WebSocket"),
		leftOut("GET "+assistant+"/subgraphs", read, "listing subgraphs"),
		leftOut("GET "+assistant+"/subgraphs/{namespace}", read, "listing subgraphs"),
		leftOut("POST /ui/{assistant_id}", read, "generative UI"),
	}
}

// leftOut makes a route that has no types, and answers 501.
func leftOut(pattern string, rule *access.Rule, feature string) route {
	return route{pattern, rule, handler{run: func(*call) error { return unsupported(feature) }}, "Not supported: " + feature, ""}
}

func (*call) ok(*none) (map[string]bool, error) { return map[string]bool{"ok": true}, nil }

type info struct {
	Version string          `json:"version"`
	Flags   map[string]bool `json:"flags"`
}

func (*call) info(*none) (info, error) {
	return info{version(), map[string]bool{"assistants": true, "crons": false, "langsmith": false}}, nil
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
