package coordinator_test

import (
	"context"
	"fmt"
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

const shortGrace = time.Second

// cluster deploys versions of the graph "g".
type cluster struct {
	*stepmeshtest.Mesh
	t *testing.T
}

func newCluster(t *testing.T) cluster {
	config := stepmeshtest.Config{Coordinator: coordinator.Config{Grace: shortGrace}}
	return cluster{stepmeshtest.StartWith(t, config), t}
}

func (c cluster) listed(g *graph.Graph) *pb.GraphVersion {
	for _, listed := range ok(c.Graphs(c.t.Context())) {
		for _, v := range listed.GetVersions() {
			if v.GetVersion() == g.Version() {
				return v
			}
		}
	}
	return nil
}

// deploy starts a worker for some pools, or for all. stop returns once the mesh has noticed.
func (c cluster) deploy(g *graph.Graph, pools ...string) (stop func()) {
	end := c.Serve(c.t, nodeworker.Config{Pools: pools}, g)
	return func() {
		before := c.listed(g).GetWorkers()
		end()
		eventually(c.t, "the worker to go", func() bool { return c.listed(g).GetWorkers() < before })
	}
}

func (c cluster) start() *pb.Run {
	return ok(c.Start(c.t.Context(), client.Request{Graph: "g", Input: state{}}))
}

func (c cluster) logOf(run *pb.Run) string {
	return strings.Join(ok(join(c.t, c.Mesh, run)).Output.Log, " ")
}

func (c cluster) expectNewRuns(log string) {
	c.t.Helper()
	equal(c.t, "the log of a new run", c.logOf(c.start()), log)
}

func (c cluster) complaint() *pb.Check {
	for _, check := range ok(c.Diagnose(c.t.Context())).GetChecks() {
		if check.GetName() == "graph g" {
			return check
		}
	}
	return nil
}

func says(word string) nodeFunc {
	return func(context.Context, *state) (graph.Update, error) { return logged(word), nil }
}

// saying is a version whose two nodes log its name. The second is in a pool.
func saying(name, pool string) *graph.Graph {
	g := chain("g", "first", says(name))
	g.Node("second", says(name), graph.Pool(pool))
	g.Edge("first", "second")
	g.Revision(name)
	return g.MustCompile()
}

// built is a version of a build, which calls a graph of its own. Both log the build's name after the first node.
func built(t *testing.T, build string, first nodeFunc) *graph.Graph {
	t.Setenv("STEPMESH_BUILD", build)
	g := chain("g", "first", first, "second", says(build), "call", calling("helper"))
	g.Calls(chain("helper", "say", says(build)).MustCompile())
	return g.MustCompile()
}

func TestNewRunsFollowARolloutAndItsUndoing(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	one := saying("v1", "default")
	two := saying("v2", "default")
	stopOne := c.deploy(one)
	stopTwo := c.deploy(two)
	c.expectNewRuns("v2 v2")
	stopOne()
	stopOne = c.deploy(one)
	c.expectNewRuns("v2 v2")
	stopTwo()
	c.expectNewRuns("v1 v1")
	equal(t, "current", ok(c.Graphs(t.Context()))[0].GetCurrentVersion(), one.Version())

	ok(c.SetCurrentVersion(t.Context(), "g", one.Version()))
	ok(c.RetireVersion(t.Context(), "g", two.Version()))
	c.deploy(two)
	c.expectNewRuns("v1 v1")
	stopOne()
	c.expectNewRuns("v2 v2")
	equal(t, "retired", c.listed(two).GetRetired(), false)
	equal(t, "complaint", c.complaint(), nil)
}

func TestRunsThatWaitMoveToWhateverIsDeployedNext(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	one := saying("v1", "default")
	two := saying("v2", "default")
	c.deploy(one)()
	c.deploy(two)()
	waiting := c.start()
	waitingFor(t, c.Mesh, waiting, pb.WaitKind_WAIT_KIND_POOL)
	equal(t, "the version while nothing is served", waiting.GetVersion(), two.Version())
	c.deploy(one)
	equal(t, "log", c.logOf(waiting), "v1 v1")
}

func TestARunStaysOnItsVersionWhileThatHasWorkers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	slow := newGate()
	c.deploy(chain("g", "first", slow.node, "second", says("v1")).MustCompile())
	run := c.start()
	<-slow.entered
	c.deploy(saying("v2", "default"))
	close(slow.open)
	equal(t, "log", c.logOf(run), "first v1")
}

// inBackground gives a channel that is closed once do has returned.
func inBackground(do func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		do()
		close(done)
	}()
	return done
}

func TestAVersionsLastWorkerFinishesItsRunsAndAttractsNoMore(t *testing.T) {
	c := newCluster(t)
	slow := newGate()
	c.deploy(built(t, "v1", says("v1")))
	two := built(t, "v2", slow.node)
	stop := c.Serve(t, nodeworker.Config{DrainTimeout: time.Hour}, two)
	run := c.start()
	<-slow.entered
	stopped := inBackground(stop)
	eventually(t, "the drain", func() bool { return ok(c.Graphs(t.Context()))[0].GetCurrentVersion() != two.Version() })
	c.expectNewRuns("v1 v1 v1")
	close(slow.open)
	equal(t, "log", c.logOf(run), "first v2 v2")
	<-stopped
}

func TestALastWorkerTakesTheCallsOfItsOwnTasksThoughItIsDismissed(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	slow := newGate()
	g := chain("g", "call", func(ctx context.Context, s *state) (graph.Update, error) {
		if _, err := slow.node(ctx, s); err != nil {
			return nil, err
		}
		return calling("helper")(ctx, s)
	})
	g.Calls(chain("helper", "first", says("first"), "second", says("second")).MustCompile())
	stop := c.Serve(t, nodeworker.Config{DrainTimeout: time.Minute, Slots: 1}, g.MustCompile())
	run := c.start()
	<-slow.entered
	stopped := inBackground(stop)
	time.Sleep(shortGrace) // for the dismissal, which nothing shows
	close(slow.open)
	equal(t, "log", c.logOf(run), "first second")
	equal(t, "cancellations", len(slow.cancelled), 0)
	<-stopped
}

func TestPoolsAreRolledOutOneByOneAndScaledToZero(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	one := saying("v1", "gpu")
	two := saying("v2", "gpu")
	stopMain := c.deploy(one, "default")
	stopGPU := c.deploy(one, "gpu")
	c.deploy(two, "default")
	c.expectNewRuns("v1 v1")

	stopGPU()
	waiting := c.start()
	equal(t, "pool", waitingFor(t, c.Mesh, waiting, pb.WaitKind_WAIT_KIND_POOL).GetPool(), "gpu")
	equal(t, "complaint about a pool at zero", c.complaint(), nil)
	stopMain()
	stopGPU = c.deploy(one, "gpu")
	equal(t, "complaint about a pool left behind", c.complaint().GetLevel(), pb.CheckLevel_CHECK_LEVEL_WARNING)
	stopGPU()
	c.deploy(two, "gpu")
	equal(t, "log", c.logOf(waiting), "v2 v2")
}

func TestAVersionThatKeepsCrashingGetsNoNewRuns(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	stopOne := c.deploy(saying("v1", "default"))
	two := saying("v2", "default")
	c.deploy(two)()
	stop := c.deploy(two)
	c.expectNewRuns("v2 v2") // one restart is no crash loop
	stop()
	c.deploy(two)
	c.expectNewRuns("v1 v1")
	stopOne()
	c.expectNewRuns("v2 v2")
}

func TestAnOperatorsChoiceWinsAndDoctorSaysWhenItStrandsRuns(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	one := saying("v1", "default")
	stopOne := c.deploy(one)
	c.deploy(saying("v2", "default"))
	ok(c.SetCurrentVersion(t.Context(), "g", one.Version()))
	c.expectNewRuns("v1 v1")
	stopOne()
	time.Sleep(2 * shortGrace) // so that only the choice holds the runs back
	stranded := c.start()
	equal(t, "version", stranded.GetVersion(), one.Version())
	equal(t, "level", c.complaint().GetLevel(), pb.CheckLevel_CHECK_LEVEL_FAILED)
	ok(c.SetCurrentVersion(t.Context(), "g", ""))
	equal(t, "log", c.logOf(stranded), "v2 v2")
}

func TestARequestThatNamesAVersionRunsOnIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	one := saying("v1", "default")
	c.deploy(one)
	c.deploy(saying("v2", "default"))
	named := ok(c.Start(t.Context(), client.Request{Graph: "g", Version: one.Version(), Input: state{}}))
	equal(t, "log", c.logOf(named), "v1 v1")
	refused(
		t,
		invokeErr(t, c.Mesh, client.Request{Graph: "g", Version: "nope", Input: state{}}),
		fault.NotFound,
		"nope",
	)
}

func TestACalledGraphIsThatOfItsCallersBuild(t *testing.T) {
	c := newCluster(t)
	slow := newGate()
	c.deploy(built(t, "old", slow.node))
	run := c.start()
	<-slow.entered
	c.deploy(built(t, "new", says("new")))
	close(slow.open)
	equal(t, "log", c.logOf(run), "first old old")
	c.expectNewRuns("new new new")
}

func TestACallWaitsForTheWorkersOfItsCallersBuildToComeBack(t *testing.T) {
	c := cluster{stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: coordinator.Config{Grace: time.Minute}}), t}
	helperOf := func(build string) *graph.Graph {
		t.Setenv("STEPMESH_BUILD", build)
		return chain("helper", "say", says(build)).MustCompile()
	}
	own := helperOf("one")
	c.deploy(chain("g", "call", calling("helper")).MustCompile())
	stop := c.deploy(own)
	c.deploy(helperOf("two"))
	stop()
	run := c.start()
	waitingFor(t, c.Mesh, run, pb.WaitKind_WAIT_KIND_POOL)
	c.deploy(own)
	equal(t, "log", c.logOf(run), "one")
}

func TestACalledGraphThatMovesInMidSuperstepRepeatsNoEvent(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	slow := newGate()
	helper := func(revision string, inner nodeFunc) *graph.Graph {
		g := chain("helper", "quick", says("quick"))
		g.Subgraph("nested", chain("nested", "first", says("first"), "second", inner).MustCompile())
		g.Edge(graph.Start, "nested")
		g.Revision(revision)
		return g.MustCompile()
	}
	modes := []client.Mode{client.Values, client.Updates, client.Tasks}
	tally := func(run *pb.Run) map[string]int {
		counts := map[string]int{}
		options := client.WatchOptions{Modes: modes, Subgraphs: true}
		for _, e := range collect(c.Watch(t.Context(), run.GetThreadId(), run.GetId(), options)) {
			// Only "second" runs twice.
			if e.GetNode() != "second" && e.GetKind() != pb.EventKind_EVENT_KIND_WAITING {
				counts[fmt.Sprint(e.GetKind(), e.GetMode(), e.GetNode(), len(e.GetPath()), e.GetStep())]++
			}
		}
		return counts
	}
	c.deploy(chain("g", "call", calling("helper")).MustCompile())
	stop := c.deploy(helper("old", slow.node))
	request := client.Request{Graph: "g", Input: state{}, Modes: modes, Subgraphs: true}
	moved := ok(c.Start(t.Context(), request))
	<-slow.entered
	for event := range c.Watch(t.Context(), moved.GetThreadId(), moved.GetId(), client.WatchOptions{Subgraphs: true}) {
		if event.GetNode() == "quick" && event.GetMode() == client.Updates {
			break
		}
	}
	stop()
	c.deploy(helper("new", says("second")))
	equal(t, "events", tally(moved), tally(ok(c.Start(t.Context(), request))))
}

func TestACalledGraphThatIsDeployedOnItsOwnMovesAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	slow := newGate()
	var l ledger
	c.deploy(chain("g", "call", calling("helper")).MustCompile())
	stop := c.deploy(chain("helper", "first", l.logs, "second", slow.node).MustCompile())
	request := client.Request{Graph: "g", Input: state{}, Modes: []client.Mode{client.Values}, Subgraphs: true}
	run := ok(c.Start(t.Context(), request))
	<-slow.entered
	stop()
	c.deploy(chain("helper", "first", l.logs, "second", says("new"), "third", l.logs).MustCompile())
	equal(t, "log", c.logOf(run), "first new third")
	equal(t, "starts", l.take(), map[string]int{"first": 1, "third": 1})

	var shownSteps []int64
	options := client.WatchOptions{Modes: []client.Mode{client.Values}, Subgraphs: true}
	for _, event := range collect(c.Watch(t.Context(), run.GetThreadId(), run.GetId(), options)) {
		if len(event.GetPath()) > 0 && event.GetMode() == client.Values {
			shownSteps = append(shownSteps, event.GetStep())
		}
	}
	equal(t, "the called graph's steps", shownSteps, []int64{1, 2, 3})
}

func TestAnotherGraphDoesNotTakeOverAPausedThread(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(
		t,
		chain("g", "ask", l.asks("?")).MustCompile(),
		chain("other", "log", l.logs).MustCompile(),
	)
	for _, thread := range []string{"kept", "given up"} {
		invoke(t, mesh, client.Request{Graph: "g", Thread: thread, Input: state{}})
	}
	takeover := client.Request{Graph: "other", Thread: "kept", Input: state{}}
	refused(t, invokeErr(t, mesh, takeover), fault.ThreadBusy, `paused in graph "g"`)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "kept", Resume: "yes"}).Output.Log, []string{"yes"})
	equal(t, "log once it is idle", invoke(t, mesh, takeover).Output.Log, []string{"yes", "log"})

	paused, _ := stateOf(t, mesh, "given up")
	meant := client.Request{Graph: "other", Thread: "given up", Input: state{}, Checkpoint: paused.GetCheckpoint()}
	equal(t, "log from a named checkpoint", invoke(t, mesh, meant).Output.Log, []string{"log"})
}
