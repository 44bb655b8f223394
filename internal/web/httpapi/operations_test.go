package httpapi

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator"
)

// langGraphOperations are those in the OpenAPI document of langgraph-api 0.16.7, where A is an assistant, T is a
// thread, and R is one of its runs.
var langGraphOperations = []string{
	"POST /assistants", "POST /assistants/search", "POST /assistants/count", "GET A", "DELETE A", "PATCH A",
	"GET A/graph", "GET A/subgraphs", "GET A/subgraphs/x", "GET A/schemas", "POST A/versions", "POST A/latest",

	"POST /threads", "POST /threads/search", "POST /threads/count", "POST /threads/prune", "GET T", "DELETE T",
	"PATCH T", "GET T/storage", "GET T/state", "POST T/state", "GET T/state/x", "POST T/state/checkpoint",
	"GET T/history", "POST T/history", "POST T/copy", "GET T/stream", "POST T/stream/events", "POST T/commands",

	"GET T/runs", "POST T/runs", "POST T/runs/stream", "POST T/runs/wait", "GET R", "DELETE R", "GET R/join",
	"GET R/stream", "POST R/cancel", "POST /runs", "POST /runs/stream", "POST /runs/wait", "POST /runs/batch",
	"POST /runs/cancel",

	"POST T/runs/crons", "POST /runs/crons", "POST /runs/crons/search", "POST /runs/crons/count", "GET /runs/crons/x",
	"PATCH /runs/crons/x", "DELETE /runs/crons/x",

	"PUT /store/items", "DELETE /store/items", "GET /store/items", "POST /store/items/search", "POST /store/namespaces",
	"POST /a2a/x", "POST /mcp/", "GET /mcp/", "DELETE /mcp/", "GET /info", "GET /metrics", "GET /docs", "GET /ok",
}

func TestEveryOperationOfLangGraphsServerIsRouted(t *testing.T) {
	t.Parallel()
	if len(langGraphOperations) != 64 {
		t.Fatalf("the list has %d operations", len(langGraphOperations))
	}
	a := start(t, coordinator.Config{})
	paths := strings.NewReplacer(" A", " /assistants/x", " T", " /threads/x", " R", " /threads/x/runs/x")
	for _, operation := range langGraphOperations {
		if operation == "GET /metrics" { // the port serves it, and test/compat asks for it there
			continue
		}
		response := a.send(paths.Replace(operation), "{}")
		var text []byte
		if response.status != http.StatusOK {
			text, _ = io.ReadAll(response.body)
		}
		must(t, response.body.Close())
		isMissing := strings.Contains(string(text), "there is no route")
		if isMissing || response.status >= http.StatusInternalServerError {
			t.Errorf("%s: got %d %s", operation, response.status, text)
		}
	}
}

func TestRoutesThatAreNotServedSayWhatToDo(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{})
	for request, cause := range map[string]string{
		"GET /runs/x/stream":     "found by its thread",
		"PATCH /threads/x/state": "never changes",
		"POST /ui/chat":          "builds no JavaScript",
	} {
		response := a.send(request, "")
		text, err := io.ReadAll(response.body)
		must(t, err)
		if response.status/100 != 4 || !strings.Contains(string(text), cause) {
			t.Errorf("%s: got %d %s", request, response.status, text)
		}
	}
}

func TestTheStoreIsCheckedOnRequest(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{})
	a.has(a.ok("GET /ok?check_db=1", ""), "ok", "true")
}
