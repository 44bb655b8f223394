package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func pathOfRun(r gjson.Result) string {
	return "/threads/" + r.Get("thread_id").Str + "/runs/" + r.Get("run_id").Str
}

func idOf(thread string) string { return strings.TrimPrefix(thread, "/threads/") }

func TestABatchStartsEachRunOnce(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...).with(keyHeader, "k")
	batch := "[" + saying("one") + "," + saying("two") + "]"
	runs := a.ok("POST /runs/batch", batch)
	for i, said := range []string{`"one"`, `"two"`} {
		a.has(a.ok("GET "+pathOfRun(runs.Array()[i])+"/join", ""), "messages.1.content", said)
	}
	a.has(a.ok("POST /runs/batch", batch), "#.run_id", runs.Get("#.run_id").Raw)
}

func TestABatchThatIsRefusedLeavesNoRunGoing(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	for status, bad := range map[int]string{
		http.StatusNotFound:            `{"assistant_id":"none"}`,
		http.StatusUnprocessableEntity: `{"assistant_id":"chat","input":5}`,
	} {
		refused := a.expect(status, "POST /runs/batch", "["+saying("forever")+","+bad+"]")
		if !strings.Contains(refused.Get("message").Str, "index 1") {
			t.Errorf("got %s", refused)
		}
		a.expect(http.StatusNotFound, "POST /runs/cancel", `{"status":"all"}`)
	}
}

func TestCancellingByStatusStopsOnlyTheUsersRuns(t *testing.T) {
	t.Parallel()
	a := guarded(t, owners)
	alice := a.as("alice")
	bob := a.as("bob")
	thread := alice.thread()
	active := alice.ok("POST "+thread+"/runs", saying("forever"))
	queued := alice.ok("POST "+thread+"/runs", saying("forever"))
	temporary := alice.ok("POST /runs", saying("forever"))
	check := func(want ...string) {
		t.Helper()
		for i, r := range []gjson.Result{active, queued, temporary} {
			alice.has(alice.ok("GET "+pathOfRun(r), ""), "status", strconv.Quote(want[i]))
		}
	}
	his := bob.ok("POST /runs", saying("forever"))
	bob.expect(http.StatusNoContent, "POST /runs/cancel", `{"status":"all"}`)
	bob.has(bob.ok("GET "+pathOfRun(his), ""), "status", `"interrupted"`)
	byID := fmt.Sprintf(`{"thread_id":%q,"run_ids":[%s]}`, idOf(thread), active.Get("run_id").Raw)
	bob.expect(http.StatusNotFound, "POST /runs/cancel", byID)
	check("running", "pending", "running")

	alice.expect(http.StatusNoContent, "POST /runs/cancel", `{"status":"pending"}`)
	check("running", "interrupted", "running")
	alice.expect(http.StatusNoContent, "POST /runs/cancel", byID)
	check("interrupted", "interrupted", "running")
	alice.expect(http.StatusNoContent, "POST /runs/cancel?action=rollback", `{"status":"running"}`)
	alice.expect(http.StatusNotFound, "GET "+pathOfRun(temporary), "")
	alice.expect(http.StatusNotFound, "POST /runs/cancel", `{"status":"all"}`)
}

func TestPruningKeepsTheLatestStateOrNothing(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	long := strings.Repeat("x", 2000)
	a.ok("POST "+thread+"/runs/wait", saying(long))
	a.ok("POST "+thread+"/runs/wait", strings.Replace(saying("ask"), "chat", "nested", 1))
	before := a.ok("GET "+thread+"/storage", "")
	a.has(before, "channel_values.by_channel.@keys", `["messages"]`)
	updated := a.ok("GET "+thread, "").Get("updated_at").Raw

	ids := fmt.Sprintf(`"thread_ids":[%q,%[1]q,"missing"]`, idOf(thread))
	a.has(a.ok("POST /threads/prune", "{"+ids+`,"strategy":"keep_latest"}`), "pruned_count", "1")
	a.eventually("GET "+thread+"/history", "#", "1")
	a.has(a.ok("GET "+thread, ""), "updated_at", updated)
	if after := a.ok("GET "+thread+"/storage", ""); after.Get("total_bytes").Int() >= before.Get("total_bytes").Int() {
		t.Errorf("%s has become %s", before, after)
	}
	resumed := a.ok("POST "+thread+"/runs/wait", `{"assistant_id":"nested","command":{"resume":"yes"}}`)
	a.has(resumed, "messages.#.content", fmt.Sprintf(`[%q,%[1]q,"ask","told yes"]`, long))
	a.has(a.ok("GET "+thread+"/history", ""), "#", "2") // pruning was for once only

	a.has(a.ok("POST /threads/prune", "{"+ids+"}"), "pruned_count", "1")
	a.expect(http.StatusNotFound, "GET "+thread, "")
}

func TestPruningSparesWhatARollbackNeeds(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	a.ok("POST "+thread+"/runs/wait", saying("kept"))
	active := a.ok("POST "+thread+"/runs", saying("forever"))
	a.eventually("GET "+thread+"/state", "next", `["reply"]`)
	prune := fmt.Sprintf(`{"thread_ids":[%q],"strategy":"keep_latest"}`, idOf(thread))
	a.has(a.ok("POST /threads/prune", prune), "pruned_count", "1")
	a.expect(http.StatusAccepted, "POST "+pathOfRun(active)+"/cancel?action=rollback", "")
	a.has(a.ok("POST /threads/prune", prune), "pruned_count", "1")
	a.eventually("GET "+thread+"/history", "#", "1")
	a.has(a.ok("GET "+thread+"/state", ""), "values.messages.#.content", `["kept","kept"]`)
}

func TestATTLDeletesOrTrimsItsThread(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	created := a.ok("POST /threads", `{"ttl":{"ttl":0.002,"strategy":"keep_latest"}}`)
	trimmed := "/threads/" + created.Get("thread_id").Str
	a.has(a.ok("GET "+trimmed+"?include=ttl", ""), "ttl.[strategy,ttl_minutes]", `["keep_latest",0.002]`)
	for _, messages := range []string{"2", "4"} {
		a.ok("POST "+trimmed+"/runs/wait", saying("hi"))
		a.eventually("GET "+trimmed+"/history", "#.values.messages.#", "["+messages+"]")
	}
	a.ok("PATCH "+trimmed, `{"ttl":{"ttl":0}}`)
	a.has(a.ok("GET "+trimmed+"?include=ttl", ""), "ttl", "")

	deleted := a.thread()
	a.ok("PATCH "+deleted, `{"ttl":{"ttl":0.002}}`)
	testenv.Eventually(t, func(context.Context) error {
		if status := a.send("GET "+deleted, "").status; status != http.StatusNotFound {
			return fmt.Errorf("the thread answers %d", status)
		}
		return nil
	})
	a.ok("GET "+trimmed, "")
}

func TestDeletingAnAssistantTakesOnlyTheUsersThreadsOfIt(t *testing.T) {
	t.Parallel()
	a := guarded(t, owners)
	alice := a.as("alice")
	id := alice.ok("POST /assistants", `{"graph_id":"chat"}`).Get("assistant_id").Str
	hers := alice.thread()
	alice.ok("POST "+hers+"/runs/wait", strings.Replace(saying("hi"), "chat", id, 1))
	other := alice.thread()
	alice.ok("POST "+other+"/runs/wait", saying("hi"))
	his := a.as("bob").ok("POST /threads", fmt.Sprintf(`{"metadata":{"assistant_id":%q}}`, id)).Get("thread_id").Str
	alice.expect(http.StatusNoContent, "DELETE /assistants/"+id+"?delete_threads=true", "")
	alice.expect(http.StatusNotFound, "GET "+hers, "")
	alice.ok("GET "+other, "")
	a.as("bob").ok("GET /threads/"+his, "")
}

func TestCancellingByStatusFindsDelayedRuns(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	var paths []string
	for _, thread := range []string{"t", ""} {
		delayed := &pb.RunRequest{
			Graph:    "chat",
			ThreadId: thread,
			Input:    []byte("{}"),
			Delay:    durationpb.New(time.Hour),
		}
		started, err := a.coordinator.StartRun(t.Context(), &pb.StartRunRequest{Run: delayed})
		must(t, err)
		paths = append(paths, "/threads/"+started.GetRun().GetThreadId()+"/runs/"+started.GetRun().GetId())
	}
	a.ok("POST /threads/t/runs/wait", saying("hi"))
	a.expect(http.StatusNoContent, "POST /runs/cancel", `{"status":"pending"}`)
	for _, path := range paths {
		a.has(a.ok("GET "+path, ""), "status", `"interrupted"`)
	}
}
