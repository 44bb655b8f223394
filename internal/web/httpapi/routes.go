package httpapi

import (
	"context"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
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
		cron      = "/runs/crons/{cron_id}"
		agent     = "/a2a/{assistant_id}"
	)
	read := &access.Read
	write := &access.Write
	manage := &access.Manage
	card := handle(knowsUser, (*call).agentCard)
	return []route{
		{"GET /ok", nil, handle(showsNoData, (*call).ok), "Say that the port answers", "check_db"},
		{"GET /info", read, handle(showsNoData, (*call).info), "Give the version and the optional features", ""},
		{"GET /openapi.json", read, handle(showsNoData, (*call).openAPI), "Give this document", ""},
		{"GET /docs", read, handle(showsNoData, (*call).docs), "List the routes on a page", ""},

		{"POST /assistants", write, handle(createsAssistant, (*call).createAssistant), "Create an assistant", ""},
		{"POST /assistants/search", read, handle(searchesAssistants, (*call).searchAssistants), "Find assistants", ""},
		{"POST /assistants/count", read, handle(countsAssistants, (*call).countAssistants), "Count assistants", ""},
		{"GET " + assistant, read, handle(readsAssistant, (*call).getAssistant), "Read an assistant", ""},
		{
			"PATCH " + assistant, write, handle(patchesAssistant, (*call).patchAssistant),
			"Make a new version of an assistant", "",
		},
		{
			"DELETE " + assistant, write, handle(deletesAssistant, (*call).deleteAssistant),
			"Delete an assistant", "delete_threads",
		},
		{
			"POST " + assistant + "/versions", read, handle(readsAssistant, (*call).assistantVersions),
			"List an assistant's versions", "",
		},
		{
			"POST " + assistant + "/latest", write, handle(choosesVersion, (*call).setLatest),
			"Choose an assistant's current version", "version",
		},
		{
			"GET " + assistant + "/graph", read, handle(readsAssistant, (*call).drawGraph),
			"List a graph's nodes and edges", "xray",
		},
		{
			"GET " + assistant + "/schemas", read, handle(readsAssistant, (*call).graphSchemas),
			"Give a graph's JSON Schemas", "",
		},
		{
			"GET " + assistant + "/subgraphs", read, handle(readsAssistant, (*call).subgraphs),
			"Give the schemas of a graph's subgraphs", "recurse",
		},
		{
			"GET " + assistant + "/subgraphs/{namespace}", read, handle(readsAssistant, (*call).subgraphs),
			"Give the schemas of one subgraph", "recurse",
		},

		{"POST /threads", write, handle(createsThread, (*call).createThread), "Create a thread", ""},
		{"POST /threads/search", read, handle(searchesThreads, (*call).searchThreads), "Find threads", ""},
		{"POST /threads/count", read, handle(countsThreads, (*call).countThreads), "Count threads", ""},
		{
			"POST /threads/prune", write, handle(knowsUser, (*call).pruneThreads),
			"Delete threads, or all but their newest checkpoints", "",
		},
		{"GET " + thread, read, handle(readsThread, (*call).getThread), "Read a thread", "include"},
		{"GET " + thread + "/storage", read, handle(readsThread, (*call).threadStorage), "Measure a thread", ""},
		{"PATCH " + thread, write, handle(patchesThread, (*call).patchThread), "Set a thread's metadata or ttl", ""},
		{"DELETE " + thread, write, handle(deletesFromThread, (*call).deleteThread), "Delete a thread", ""},
		{
			"POST " + thread + "/copy", write, handle(copiesThread, (*call).copyThread),
			"Copy a thread with its history", "",
		},
		{"GET " + thread + "/state", read, handle(readsThread, (*call).getState), "Read the newest state", "subgraphs"},
		{
			"GET " + thread + "/state/{checkpoint_id}", read, handle(readsThread, (*call).getState),
			"Read the state at a checkpoint", "subgraphs",
		},
		{
			"POST " + thread + "/state/checkpoint", read, handle(readsThread, (*call).stateAt),
			"Read the state at a checkpoint, or of a subgraph", "",
		},
		{"POST " + thread + "/state", write, handle(editsState, (*call).updateState), "Edit the state", ""},
		{
			"GET " + thread + "/history", read, handle(readsThread, (*call).getHistory),
			"List checkpoints, newest first", "limit before",
		},
		{
			"POST " + thread + "/history", read, handle(readsThread, (*call).history),
			"List checkpoints, newest first", "",
		},

		{"POST " + thread + "/runs", write, handle(startsRun, (*call).createRun), "Start a run", ""},
		{
			"POST " + thread + "/runs/stream", write, handle(startsRun, (*call).streamRun),
			"Start a run and stream its events", "",
		},
		{
			"POST " + thread + "/runs/wait", write, handle(startsRun, (*call).waitRun),
			"Start a run and wait for its values", "",
		},
		{"POST /runs", write, handle(startsRun, (*call).createRun), "Start a run on a temporary thread", ""},
		{"POST /runs/stream", write, handle(startsRun, (*call).streamRun), "Stream a run on a temporary thread", ""},
		{"POST /runs/wait", write, handle(startsRun, (*call).waitRun), "Wait for a run on a temporary thread", ""},
		{"POST /runs/batch", write, handle(knowsUser, (*call).createBatch), "Start runs on temporary threads", ""},
		{"POST /runs/cancel", write, handle(cancelsRuns, (*call).cancelRuns), "Stop runs by id or by status", "action"},
		{
			"GET " + thread + "/stream", read, handle(followsThread, (*call).joinThread),
			"Stream the events of a thread's runs, after Last-Event-ID", "stream_modes",
		},
		{
			"GET " + thread + "/runs", read, handle(listsRuns, (*call).listRuns),
			"List runs, newest first", "limit offset status select",
		},
		{"GET " + run, read, handle(readsThread, (*call).getRun), "Read a run", ""},
		{"DELETE " + run, write, handle(deletesFromThread, (*call).deleteRun), "Forget a run that has ended", ""},
		{
			"GET " + run + "/join", read, handle(joinsRun, (*call).joinRun),
			"Wait for a run's values", "cancel_on_disconnect",
		},
		{
			"GET " + run + "/stream", read, handle(joinsRun, (*call).joinStream),
			"Stream a run's events, after Last-Event-ID", "stream_mode cancel_on_disconnect",
		},
		{"POST " + run + "/cancel", write, handle(cancelsRun, (*call).cancelRun), "Stop a run", "wait action"},

		{
			"POST " + thread + "/commands", write, handle(commandsThread, (*call).command),
			"Send a command of the thread protocol", "",
		},
		{
			"POST " + thread + "/stream/events", read, handle(followsThread, (*call).streamThread),
			"Stream the events of the thread protocol", "",
		},
		{
			"GET " + thread + "/stream/events", read, handle(followsThread, (*call).openSocket),
			"Speak the thread protocol over a WebSocket", "",
		},

		{"PUT /store/items", write, handle(putsItem, (*call).putItem), "Create or replace an item", ""},
		{
			"GET /store/items", read, handle(getsItem, (*call).getItem),
			"Read an item, or null", "namespace key refresh_ttl",
		},
		{"DELETE /store/items", write, handle(deletesItem, (*call).deleteItem), "Delete an item", ""},
		{"POST /store/items/search", read, handle(searchesItems, (*call).searchItems), "Find items", ""},
		{
			"POST /store/namespaces", read, handle(listsNamespaces, (*call).listNamespaces),
			"List the namespaces that hold items", "",
		},

		{"POST /mcp", read, handle(knowsUser, (*call).serveMCP), "Send an MCP message; each assistant is a tool", ""},
		{"GET /mcp", read, handle(knowsUser, (*call).listenToMCP), "Refuse, since MCP has no sessions here", ""},
		{"DELETE /mcp", read, handle(knowsUser, (*call).endMCPSession), "Refuse, since MCP has no sessions here", ""},

		{"POST " + agent, read, handle(knowsUser, (*call).serveA2A), "Send an A2A request to an assistant", ""},
		{"GET " + agent, read, card, "Give an assistant's agent card", ""},
		{"GET " + agent + "/.well-known/agent-card.json", read, card, "Give an assistant's agent card", ""},
		{"GET " + agent + "/.well-known/agent.json", read, card, "Give an assistant's agent card", ""},
		{"GET /.well-known/agent-card.json", read, card, "Give an assistant's agent card", "assistant_id"},

		{"POST /runs/crons", write, handle(createsCron, (*call).createCron), "Schedule runs on new threads", ""},
		{"POST " + thread + "/runs/crons", write, handle(createsCron, (*call).createCron), "Schedule runs", ""},
		{"POST /runs/crons/search", read, handle(searchesCrons, (*call).searchCrons), "Find crons", ""},
		{"POST /runs/crons/count", read, handle(countsCrons, (*call).countCrons), "Count crons", ""},
		{"GET " + cron, read, handle(readsCron, (*call).getCron), "Read a cron", ""},
		{"PATCH " + cron, write, handle(patchesCron, (*call).patchCron), "Change a cron", ""},
		{"DELETE " + cron, write, handle(deletesCron, (*call).deleteCron), "Delete a cron", ""},

		{"POST " + thread + "/events", write, handle(sendsEvent, (*call).sendEvent), "Send an event to a thread", ""},
		{
			"POST /events",
			write,
			handle(knowsUser, (*call).sendEventByKey),
			"Send an event to the threads that wait for its key",
			"",
		},
		{
			"GET " + thread + "/webhooks", read, handle(readsThread, (*call).listDeliveries),
			"List the deliveries of a thread's webhooks, newest first", "limit offset",
		},
		{
			"POST " + thread + "/webhooks/{delivery_id}/resend", write, handle(resendsDelivery, (*call).resendDelivery),
			"Send a delivery again", "",
		},
		{"GET /limits", read, handle(isForOperators, (*call).listLimits), "List the limits on tasks", ""},
		{"PUT /limits/{name}", manage, handle(isForOperators, (*call).putLimit), "Set a limit", ""},
		{"DELETE /limits/{name}", manage, handle(isForOperators, (*call).deleteLimit), "Delete a limit", ""},
	}
}

// ok depends on the store only if it is asked to.
func (c *call) ok(*none) (map[string]bool, error) {
	checksStore, err := c.queryFlag("check_db")
	if err != nil || !checksStore {
		return map[string]bool{"ok": true}, err
	}
	ctx, cancel := context.WithTimeout(access.AsClientOf(c.r.Context(), "default"), storeCheckWithin)
	defer cancel()
	_, err = c.Coordinator.GetThread(ctx, &pb.GetThreadRequest{ThreadId: uuid.NewString()})
	if !fault.Is(err, fault.NotFound) {
		return nil, &refusal{http.StatusServiceUnavailable, "the store cannot be read"}
	}
	return map[string]bool{"ok": true}, nil
}

const storeCheckWithin = 5 * time.Second

type info struct {
	Version string          `json:"version"`
	Flags   map[string]bool `json:"flags"`
}

func (*call) info(*none) (info, error) {
	return info{version(), map[string]bool{"assistants": true, "crons": true, "langsmith": false}}, nil
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
