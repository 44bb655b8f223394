package httpapi

import (
	"net/http"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator"
)

func seeded(second string) string {
	return `{"thread_id":"seeded","metadata":{"graph_id":"chat"},"supersteps":[
		{"updates":[{"as_node":"__start__","values":{"messages":[{"type":"human","content":"hi"}]}}]},
		{"updates":[` + second + `]}]}`
}

func TestAThreadWhoseSuperstepsFailIsNotLeftBehind(t *testing.T) {
	a := start(t, coordinator.Config{}, graphs()...)
	for _, bad := range []string{
		`{"as_node":"nobody"}`,
		`{"as_node":"reply","values":{"seen":1},"command":{"goto":"reply"}}`,
		`{"as_node":"reply","command":{"resume":1}}`,
	} {
		a.expect(http.StatusUnprocessableEntity, "POST /threads", seeded(bad))
		a.expect(http.StatusNotFound, "GET /threads/seeded", "")
	}
	made := a.ok("POST /threads", seeded(`{"as_node":"reply","command":{"update":{"seen":1},"goto":"reply"}}`))
	a.has(made, "values.seen", "1")
	a.has(a.ok("GET /threads/seeded/history", ""), "#.next", `[["reply"],["reply"]]`)
	a.has(a.ok("POST /threads/seeded/runs/wait", `{"assistant_id":"chat"}`), "messages.#.content", `["hi","hi"]`)
}

func TestTheValuesOfACopyArePairs(t *testing.T) {
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	a.ok("POST "+thread+"/runs/wait", saying("hi"))
	for _, bad := range []string{`[1]`, `[[{}]]`, `[[{},2]]`} {
		a.expect(http.StatusUnprocessableEntity, "POST "+thread+"/state", `{"as_node":"__copy__","values":`+bad+`}`)
	}
	a.ok("POST "+thread+"/state", `{"as_node":"__copy__","values":[[{"seen":2},"reply"]]}`)
	history := a.ok("GET "+thread+"/history?limit=3", "")
	a.has(history, "#.metadata.source", `["update","fork","loop"]`)
	a.has(history, "0.values.seen", "2")
}
