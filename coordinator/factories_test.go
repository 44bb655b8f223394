package coordinator_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	"github.com/stepmesh/stepmesh/internal/worker"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// asking is a graph that asks a question, and then runs a node with the given name.
func asking(name, last string) *graph.Graph {
	var l ledger
	return chain(name, "ask", l.asks("?"), last, l.logs).MustCompile()
}

// factory speaks the protocol of factories, which the Go API does not offer. It builds a graph from the
// run's context, which is a string.
func factory(name string, build func(setting string) *graph.Graph) program.Graph {
	placeholder := &pb.GraphSpec{
		Name:    name,
		Factory: true,
		Nodes:   []*pb.NodeSpec{{Name: spec.Start, Edges: []string{spec.End}}},
	}
	run := func(ctx context.Context, task *program.Task) *pb.TaskResult {
		setting := task.GetContext()
		if task.GetBuiltFrom() != nil {
			setting = task.GetBuiltFrom().GetContext()
		}
		built := build(strings.Trim(string(setting), `"`))
		if task.GetKind() == pb.TaskKind_TASK_KIND_BUILD {
			return &pb.TaskResult{Kind: &pb.TaskResult_Shape{Shape: built.Program().Spec}}
		}
		if !strings.HasSuffix(task.GetVersion(), built.Version()) {
			return &pb.TaskResult{Kind: &pb.TaskResult_SuspendedUntil{SuspendedUntil: timestamppb.Now()}}
		}
		return built.Program().Run(ctx, task)
	}
	return program.Graph{Spec: placeholder, Run: run}
}

func startFactory(t *testing.T, g program.Graph) *stepmeshtest.Mesh {
	t.Helper()
	mesh := stepmeshtest.Start(t)
	serveFactory(t, mesh, g)
	return mesh
}

// serveFactory runs a worker until the test ends. nodeworker cannot, since it takes only compiled graphs.
func serveFactory(t *testing.T, mesh *stepmeshtest.Mesh, g program.Graph) {
	t.Helper()
	const slots = 64
	var catalog worker.Catalog
	if err := catalog.AddGraph(g); err != nil {
		t.Fatal(err)
	}
	id := "factory-" + rand.Text()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	link := ok(worker.Dial(ok(access.Load(security.Config{}, log)), mesh.Address))
	core := worker.New(worker.Options{
		ID:           id,
		Slots:        slots,
		DrainTimeout: time.Millisecond,
		Log:          log,
		Handle:       catalog.Run,
		Open:         link.Open,
		Greet: func(ctx context.Context) (*pb.Hello, error) {
			hosted, err := catalog.Register(ctx, "default", pb.NewCoordinatorServiceClient(link.Seed), log)
			return &pb.Hello{Namespace: "default", WorkerId: id, Hosted: hosted, Slots: slots}, err
		},
		Queues: func(url string) (worker.Puller, error) { return tickets.NewPuller(tickets.Server{URL: url}, log) },
	})
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer link.Seed.Close()
		err = core.Run(t.Context())
	}()
	t.Cleanup(func() { <-ended })
	select {
	case <-core.Ready():
	case <-ended:
		t.Fatalf("starting a worker: %v", err)
	}
}

func byContext(name string) program.Graph {
	return factory(name, func(setting string) *graph.Graph { return asking(name, "last "+setting) })
}

func TestAPausedRunKeepsItsShapeAndAForkMayChangeIt(t *testing.T) {
	t.Parallel()
	mesh := startFactory(t, byContext("g"))
	paused := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}, Context: "a"}).Run
	request := client.Request{Thread: "t", Resume: "yes", Context: "b", InterruptBefore: []string{"last a"}}
	resumed := invoke(t, mesh, request).Run
	equal(t, "the version and the warnings", []any{resumed.GetVersion(), len(resumed.GetWarnings())},
		[]any{paused.GetVersion(), 1})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t"}).Output.Log, []string{"yes", "last a"})

	atQuestion := &pb.CheckpointRef{Id: paused.GetCheckpointId()}
	invoke(t, mesh, client.Request{Thread: "t", Checkpoint: atQuestion, Context: "c"})
	request = client.Request{Thread: "t", Resume: "no"}
	equal(t, "the fork's log", invoke(t, mesh, request).Output.Log, []string{"no", "last c"})
	atLast := &pb.CheckpointRef{Id: resumed.GetCheckpointId()}
	request = client.Request{Thread: "t", Checkpoint: atLast, Context: "c", OwnSettings: true}
	refused(t, invokeErr(t, mesh, request), fault.VersionRetired, `"last a"`)

	registered := ok(mesh.Graphs(t.Context()))[0]
	filter := client.ThreadFilter{Graph: "g", Version: registered.GetCurrentVersion()}
	found := collect(mesh.Threads(t.Context(), filter))
	equal(t, "versions and their threads", []int{len(registered.GetVersions()), len(found)}, []int{1, 1})
}

func TestATaskCallsAFactorysGraph(t *testing.T) {
	t.Parallel()
	calls := func(ctx context.Context, _ *state) (graph.Update, error) {
		inner, err := graph.CallGraph[state](ctx, "inner", state{}).Get(ctx)
		return logged(inner.Log...), err
	}
	mesh := stepmeshtest.Start(t, chain("outer", "call", calls).MustCompile())
	serveFactory(t, mesh, byContext("inner"))
	invoke(t, mesh, client.Request{Graph: "outer", Thread: "t", Input: state{}, Context: "a"})
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "yes"}).Output.Log, []string{"yes", "last a"})
}

func TestAFactoryThatBuildsSomethingElseFailsItsOwnRun(t *testing.T) {
	t.Parallel()
	mesh := startFactory(t, factory("g", func(name string) *graph.Graph { return asking(name, "last") }))
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}, Context: "g"})
	request := client.Request{Thread: "t", Resume: "yes", Context: "other"}
	refused(t, invokeErr(t, mesh, request), fault.InvalidGraph, "factory", `"other"`)
	equal(t, "log", invoke(t, mesh, client.Request{Thread: "t", Resume: "yes"}).Output.Log, []string{"yes", "last"})
}

func TestThreadsMoveWhenTheirGraphBecomesAFactory(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t)
	stop := mesh.Serve(t, nodeworker.Config{}, asking("g", "last "))
	for _, thread := range []string{"waiting", "paused"} {
		invoke(t, mesh, client.Request{Graph: "g", Thread: thread, Input: state{}, Context: "a"})
	}
	stop()
	run := ok(mesh.Start(t.Context(), client.Request{Thread: "waiting", Resume: "yes"}))
	waitingFor(t, mesh, run, pb.WaitKind_WAIT_KIND_POOL)
	serveFactory(t, mesh, byContext("g"))
	equal(t, "the waiting run", ok(join(t, mesh, run)).Output.Log, []string{"yes", "last a"})
	request := client.Request{Thread: "paused", Resume: "yes"}
	equal(t, "the paused one", invoke(t, mesh, request).Output.Log, []string{"yes", "last a"})
}

func TestShapesGoWithTheirThreadAndItsCheckpoints(t *testing.T) {
	t.Parallel()
	brief := coordinator.Config{KeepCheckpoints: 1, ReplayWindow: 50 * time.Millisecond}
	from := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: brief})
	serveFactory(t, from, byContext("g"))
	to := stepmeshtest.Start(t)
	for _, setting := range []string{"pruned", "kept"} {
		invoke(t, from, client.Request{Graph: "g", Thread: "t", Input: state{}, Context: setting})
	}
	var archive bytes.Buffer
	eventually(t, "the old shape to go", func() bool {
		archive.Reset()
		_, err := from.Export(t.Context(), &archive, []string{"t"}, client.ExportOptions{})
		return err == nil && !strings.Contains(archive.String(), "last pruned")
	})
	ok(to.Import(t.Context(), bytes.NewReader(archive.Bytes()), int64(archive.Len()), client.ImportOptions{}))
	imported, _ := stateOf(t, to, "t")
	equal(t, "next, with no worker", imported.GetNext(), []string{"ask"})
	serveFactory(t, to, byContext("g"))
	request := client.Request{Thread: "t", Resume: "yes", Context: "kept"}
	equal(t, "log", invoke(t, to, request).Output.Log, []string{"yes", "last kept"})
}

func TestAResumeStaysWithTheBuildOfItsFactory(t *testing.T) {
	t.Parallel()
	release := func(question string) program.Graph {
		var l ledger
		g := factory("g", func(string) *graph.Graph { return chain("g", question, l.asks("?")).MustCompile() })
		g.Spec.Build = question
		return g
	}
	mesh := startFactory(t, release("old"))
	threads := strings.Fields("a b c d e f g h")
	for _, thread := range threads {
		invoke(t, mesh, client.Request{Graph: "g", Thread: thread, Input: state{}})
	}
	serveFactory(t, mesh, release("new"))
	for _, thread := range threads {
		equal(t, "log", invoke(t, mesh, client.Request{Thread: thread, Resume: "yes"}).Output.Log, []string{"yes"})
	}
}

func TestAGraphIsNeverBuiltForOneUserFromAnothersSettings(t *testing.T) {
	t.Parallel()
	var built sync.Map
	mesh := startFactory(t, factory("g", func(setting string) *graph.Graph {
		built.Store(setting, true)
		return asking("g", "last "+setting)
	}))
	conn := ok(rpc.Dial(mesh.Address))
	defer conn.Close()
	api := pb.NewCoordinatorServiceClient(conn)
	as := func(user, setting string, run *pb.RunRequest) []byte {
		run.Graph = "g"
		run.User = &pb.User{Identity: user}
		run.Context = []byte(`"` + setting + `"`)
		run.OwnSettings = true
		return ok(api.Invoke(t.Context(), &pb.InvokeRequest{Run: run})).GetOutput()
	}
	resume := func(thread string) *pb.RunRequest {
		return &pb.RunRequest{ThreadId: thread, Command: &pb.Command{Resume: []byte(`"yes"`)}}
	}
	for _, thread := range []string{"own", "shared", "edited"} {
		as("ada", "hers", &pb.RunRequest{ThreadId: thread, Input: []byte("{}")})
	}
	equal(t, "her resume", string(as("ada", "other", resume("own"))), `{"log":["yes","last hers"]}`)
	ok(api.CopyThread(t.Context(), &pb.CopyThreadRequest{
		ThreadId:         "shared",
		NewThreadId:      "copy",
		WithholdSettings: true,
	}))

	built.Clear()
	equal(t, "his resume", string(as("bob", "his", resume("shared"))), `{"log":["yes","last his"]}`)
	his := &pb.BuildSettings{User: &pb.User{Identity: "bob"}, Context: []byte(`"his"`)}
	ok(api.UpdateState(t.Context(), &pb.UpdateStateRequest{
		ThreadId:  "edited",
		AsNode:    "ask",
		Values:    []byte(`{"note":"x"}`),
		BuiltFrom: his,
	}))
	request := client.Request{Thread: "copy", Resume: "yes"}
	refused(t, invokeErr(t, mesh, request), fault.InvalidResume, "context and user")
	if _, leaked := built.Load("hers"); leaked {
		t.Error("a graph was built from her settings for him")
	}
}

func TestAThreadShowsThatItsFactoryFailed(t *testing.T) {
	t.Parallel()
	mesh := startFactory(t, factory("g", func(name string) *graph.Graph { return asking(name, "last") }))
	request := client.Request{Graph: "g", Thread: "t", Input: state{}, Context: "other"}
	refused(t, invokeErr(t, mesh, request), fault.InvalidGraph)
	equal(t, "status", ok(mesh.Thread(t.Context(), "t")).GetStatus(), pb.ThreadStatus_THREAD_STATUS_FAILED)
	if why := ok(mesh.Explain(t.Context(), "t")).String(); !strings.Contains(why, "factory") {
		t.Errorf("the explanation is %s", why)
	}
}
