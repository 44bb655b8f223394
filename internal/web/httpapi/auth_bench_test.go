package httpapi

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

const pythonProject = `
from langgraph.graph import START, MessagesState, StateGraph
from langgraph_sdk import Auth

graph = StateGraph(MessagesState).add_node("nothing", lambda state: None).add_edge(START, "nothing").compile()
auth = Auth()

@auth.authenticate
async def authenticate(authorization):
    return authorization.removeprefix("User ")

@auth.on
async def own_only(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}
`

func servePythonAuth(b *testing.B, a api) {
	python, err := testenv.Python()
	must(b, err)
	project := filepath.Join(b.TempDir(), "langgraph.json")
	must(b, os.WriteFile(filepath.Join(filepath.Dir(project), "app.py"), []byte(pythonProject), 0o600))
	must(b,
		os.WriteFile(project, []byte(`{"graphs": {"g": "./app.py:graph"}, "auth": {"path": "./app.py:auth"}}`), 0o600))
	testenv.Run(b, testenv.Command{
		Path:      python,
		Args:      []string{"-m", "stepmesh", "serve", project},
		Env:       []string{"STEPMESH_ADDRESS=" + a.mesh.Address},
		ReadyText: "serves g",
	})
}

// BenchmarkAuth sends each request in turn to a guarded namespace and to an open one, and reports how much
// longer the first takes. The handlers label threads and filter them by owner.
func BenchmarkAuth(b *testing.B) {
	for _, language := range []string{"go", "python"} {
		b.Run(language, func(b *testing.B) {
			a := start(b, coordinator.Config{})
			if language == "go" {
				a.mesh.Serve(b, nodeworker.Config{Auth: owners}, whoAmI())
			} else {
				servePythonAuth(b, a)
			}
			user := a.as("ada")
			open := a.with(namespaceHeader, "open")
			for _, caller := range []api{user, open} {
				caller.ok("POST /threads", `{"thread_id":"t"}`)
			}
			for name, request := range map[string]string{
				"thread": "GET /threads/t",
				"state":  "GET /threads/t/state",
				"search": "POST /threads/search",
				"patch":  "PATCH /threads/t",
			} {
				b.Run(name, func(b *testing.B) {
					var with, without []time.Duration
					for b.Loop() {
						with = append(with, user.time(request))
						without = append(without, open.time(request))
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(percentile(without, 50), "open-ms")
					b.ReportMetric(percentile(with, 50)-percentile(without, 50), "added-p50-ms")
					b.ReportMetric(percentile(with, 99)-percentile(without, 99), "added-p99-ms")
				})
			}
		})
	}
}

func (a api) time(request string) time.Duration {
	began := time.Now()
	response := a.send(request, "")
	if _, err := io.ReadAll(response.body); err != nil || response.status != http.StatusOK {
		a.Fatalf("%s: got %d, %v", request, response.status, err)
	}
	return time.Since(began)
}

func percentile(times []time.Duration, rank int) (milliseconds float64) {
	slices.Sort(times)
	return times[len(times)*rank/100].Seconds() * 1000
}
