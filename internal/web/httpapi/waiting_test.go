package httpapi

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func awaitsPayment() *graph.Graph {
	g := graph.New[chat]("pay")
	g.Node("wait", func(ctx context.Context, s *chat) (graph.Update, error) {
		data, err := graph.WaitForEvent[any](ctx, graph.Event{Name: "paid", Key: "A-7"})
		return graph.Update{graph.Set(&s.Seen, data)}, err
	})
	g.Edge(graph.Start, "wait", graph.End)
	return g.MustCompile()
}

func TestAKeyReachesOnlyTheSendersOwnThreads(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{})
	a.mesh.Serve(t, nodeworker.Config{Auth: owners}, awaitsPayment())
	for _, user := range []string{"alice", "bob"} {
		a.as(user).ok("POST /threads/"+user+"/runs", `{"assistant_id":"pay","input":{},"if_not_exists":"create"}`)
	}
	a.mesh.Skip(t, time.Second)
	const event = `{"name":"paid","key":"A-7","id":"1","data":{"cents":5}}`
	a.as("alice").expect(http.StatusUnprocessableEntity, "POST /events", `{"name":"paid","key":"A-7","payload":5}`)
	a.has(a.as("banned").ok("POST /events", event), "@this", "[]")
	a.has(a.as("alice").ok("POST /events", event), "@this", `[{"thread_id":"alice","awaited":true,"repeat":false}]`)
	a.as("alice").eventually("GET /threads/alice", "values.seen", `{"cents":5}`)
	a.has(a.as("alice").ok("POST /threads/alice/events", event), "0.repeat", "true")
	a.has(a.as("bob").ok("GET /threads/bob", ""), "status", `"busy"`)
	a.as("bob").expect(http.StatusNotFound, "POST /threads/absent/events", event)
	a.as("bob").expect(http.StatusForbidden, "POST /runs", `{"assistant_id":"pay","input":{},"priority":1}`)
}

func TestACronRunsAsItsMakerWithItsAssistantsSettingsOfTheDay(t *testing.T) {
	t.Parallel()
	a := guarded(t, owners)
	alice := a.as("alice")
	assistant := alice.ok(
		"POST /assistants",
		`{"graph_id":"who","context":{"tone":"dry","size":1}}`,
	).Get(
		"assistant_id",
	).Str
	made := alice.ok(
		"POST /runs/crons",
		`{"assistant_id":"`+assistant+`","schedule":"0 9 * * *","timezone":"Asia/Tokyo",
		"input":{},"context":{"size":2},"on_run_completed":"keep","end_time":"2200-01-01T00:00:00"}`,
	)
	a.has(made, "[user_id,thread_id,on_run_completed,end_time,payload.context,payload.input,metadata]",
		`["alice",null,"keep","2200-01-01T00:00:00Z",{},{"owner":"alice"}]`)
	cron := "/runs/crons/" + made.Get("cron_id").Str
	alice.ok("PATCH /assistants/"+assistant, `{"context":{"tone":"warm","size":1}}`)
	a.has(alice.ok("PATCH "+cron, `{"end_time":null,"metadata":{"kind":"daily"}}`), "[end_time,metadata]",
		`[null,{"owner":"alice","kind":"daily"}]`)

	a.mesh.Skip(t, 24*time.Hour)
	threads := alice.ok("POST /threads/search", "")
	a.has(threads, "[#,0.values.seen.user.Identity,0.values.seen.context]", `[1,"alice",{"size":2,"tone":"warm"}]`)
	runs := alice.ok("GET /threads/"+threads.Get("0.thread_id").Str+"/runs", "")
	a.has(runs, "[0.metadata.cron_id,0.metadata.kind]", `[`+made.Get("cron_id").Raw+`,"daily"]`)
	a.has(a.as("bob").ok("POST /threads/count", ""), "@this", "0")

	alice.expect(http.StatusUnprocessableEntity, "PATCH "+cron, `{"timezone":"Tokyo"}`)
	alice.expect(http.StatusBadRequest, "PATCH "+cron, `{}`)
	alice.expect(http.StatusNoContent, "DELETE /assistants/"+assistant, "")
	alice.expect(http.StatusNotFound, "GET "+cron, "")
}

func TestACronGoesAfterItsThread(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	a.expect(http.StatusNotFound, "POST /threads/absent/runs/crons", saying("x", `"schedule":"@daily"`))
	a.ok("POST "+thread+"/runs/crons", saying("x", `"schedule":"@daily"`))
	a.has(a.ok("POST /runs/crons/count", `{"assistant_id":"chat","enabled":true}`), "@this", "1")
	a.expect(http.StatusNoContent, "DELETE "+thread, "")
	a.mesh.Skip(t, 24*time.Hour)
	a.has(a.ok("POST /runs/crons/count", ""), "@this", "0")
	a.expect(http.StatusNotFound, "GET "+thread, "")
}

func TestALateAnswerGetsAConflict(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	a.ok("POST "+thread+"/runs/wait", saying("ask", `"question_timeout":{"seconds":60,"default":null}`))
	if !a.ok("GET "+thread+"/state", "").Get("interrupts.0.deadline").Exists() {
		t.Error("the question shows no deadline")
	}
	a.mesh.Skip(t, time.Hour)
	a.has(a.ok("GET "+thread, ""), "values.messages.1.content", `"told <nil>"`)
	a.expect(http.StatusConflict, "POST "+thread+"/runs/wait", `{"assistant_id":"chat","command":{"resume":"yes"}}`)
}

func TestLimitsOverHTTP(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{})
	const limit = `"node":"n","total":{"rate":5,"per_seconds":0.5},"key":"user","per_key":{"concurrency":1}`
	a.expect(http.StatusNoContent, "PUT /limits/model", "{"+limit+"}")
	a.has(a.ok("GET /limits", ""), "@this", `[{"name":"model",`+limit+`,"running":0,"waiting":0}]`)
	a.expect(http.StatusUnprocessableEntity, "PUT /limits/model", `{"node":"n","pool":"p"}`)
	a.with("Origin", "https://other.example").expect(http.StatusForbidden, "DELETE /limits/model", "")
	a.expect(http.StatusNoContent, "DELETE /limits/model", "")
	a.has(a.ok("GET /limits", ""), "@this", "[]")
}
