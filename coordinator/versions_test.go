package coordinator_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestT9PausedThreadsStayOnTheirVersion(t *testing.T) {
	t.Parallel()
	var l ledger
	one := chain("g", "draft", l.logs, "approve", l.asks("?"), "send", l.logs).MustCompile()
	two := chain("g", "draft", l.logs, "confirm", l.asks("?"), "send2", l.logs).MustCompile()
	mesh := stepmeshtest.Start(t, one)
	for _, thread := range []string{"early", "late"} {
		invoke(t, mesh, client.Request{Graph: "g", Thread: thread, Input: state{}})
	}
	mesh.Serve(t, nodeworker.Config{}, two)
	mesh.Serve(t, nodeworker.Config{}, one) // an old worker does not move the pointer back
	request := client.Request{Thread: "early", Resume: "yes"}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"draft", "yes", "send"})
	request = client.Request{Graph: "g", Thread: "new", Input: state{}}
	equal(t, "version", invoke(t, mesh, request).Run.GetVersion(), two.Version())

	filter := client.ThreadFilter{Graph: "g", Version: one.Version(), Status: pb.ThreadStatus_THREAD_STATUS_PAUSED}
	needy := collect(mesh.Threads(t.Context(), filter))
	equal(t, "threads that need version 1", []any{len(needy), needy[0].GetId()}, []any{1, "late"})
	_, err := mesh.RetireVersion(t.Context(), "g", two.Version())
	refused(t, err, fault.InvalidArgument, "current")
	_, err = mesh.RetireVersion(t.Context(), "g", "nope")
	refused(t, err, fault.NotFound, one.Version())
	ok(mesh.RetireVersion(t.Context(), "g", one.Version()))
	before, _ := stateOf(t, mesh, "late")
	refused(t, invokeErr(t, mesh, client.Request{Thread: "late", Resume: "yes"}), fault.VersionRetired, `"approve"`)
	after, _ := stateOf(t, mesh, "late")
	equal(t, "state", after.String(), before.String())

	ok(mesh.SetCurrentVersion(t.Context(), "g", one.Version()))
	request = client.Request{Thread: "late", Resume: "yes"}
	equal(t, "log", invoke(t, mesh, request).Output.Log, []string{"draft", "yes", "send"})
}

func TestAnAbsentVersionRetiresAndItsThreadsMove(t *testing.T) {
	t.Parallel()
	var l ledger
	build := func(ask, last string) *graph.Graph {
		return chain("g", "sub", chain("inner", ask, l.asks("?")).MustCompile(), last, l.logs).MustCompile()
	}
	config := stepmeshtest.Config{
		Coordinator: coordinator.Config{RetireAfter: 100 * time.Millisecond, Grace: time.Second},
	}
	mesh := stepmeshtest.StartWith(t, config)
	stop := mesh.Serve(t, nodeworker.Config{}, build("ask", "old"))
	for _, thread := range []string{"waiting", "paused", "stranded"} {
		invoke(t, mesh, client.Request{Graph: "g", Thread: thread, Input: state{}})
	}
	stop()
	run := ok(mesh.Start(t.Context(), client.Request{Thread: "waiting", Resume: "yes"}))
	waitingFor(t, mesh, run, pb.WaitKind_WAIT_KIND_POOL)
	mesh.Serve(t, nodeworker.Config{}, build("ask", "new"))
	equal(t, "log", ok(join(t, mesh, run)).Output.Log, []string{"yes", "new"})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "paused", Resume: "yes"}).Output.Log, []string{"yes", "new"})
	mesh.Serve(t, nodeworker.Config{}, build("renamed", "new"))
	refused(t, invokeErr(t, mesh, client.Request{Thread: "stranded", Resume: "yes"}), fault.VersionRetired, `"ask"`)

	why := func(thread string) []*pb.Wait { return ok(mesh.Explain(t.Context(), thread)).GetWaits() }
	equal(t, "why it waits", why("stranded")[0].GetKind(), pb.WaitKind_WAIT_KIND_STRANDED)
	equal(t, "the waits of a thread that fits", len(why("paused")), 0)
	names := func(c *pb.Check) bool { return strings.Contains(c.GetDetail(), `1 thread(s), such as "stranded"`) }
	equal(t, "a diagnosis names it", slices.ContainsFunc(ok(mesh.Diagnose(t.Context())).GetChecks(), names), true)
}
