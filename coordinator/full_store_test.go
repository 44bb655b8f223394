package coordinator_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/store"
	"github.com/stepmesh/stepmesh/tool"
)

const smallRedisBytes = 12 << 20

// smallMesh is a mesh on a Redis of 12 MiB.
type smallMesh struct {
	*stepmeshtest.Mesh
	t     *testing.T
	redis *testenv.RedisServer
}

func smallRedis(t *testing.T) *testenv.RedisServer {
	return testenv.Redis(t, "--maxmemory", fmt.Sprint(smallRedisBytes))
}

func startOn(t *testing.T, redis *testenv.RedisServer, config coordinator.Config, graphs ...*graph.Graph) smallMesh {
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: redis.URL, Coordinator: config}, graphs...)
	return smallMesh{mesh, t, redis}
}

// memory is what doctor says of Redis's.
func (m smallMesh) memory() *pb.Check {
	for _, check := range ok(m.Diagnose(m.t.Context())).GetChecks() {
		if check.GetName() == "redis memory" {
			return check
		}
	}
	panic("there is no check of Redis's memory")
}

// metric reads a gauge, or a counter whose only label has this value.
func (m smallMesh) metric(name, label string) float64 {
	for _, family := range ok(m.Coordinator.Metrics().Gather()) {
		for _, series := range family.GetMetric() {
			if family.GetName() == "stepmesh_"+name && (label == "" || series.GetLabel()[0].GetValue() == label) {
				return series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	panic("there is no metric " + name)
}

// stream follows a run to its end, and counts the events that have some text.
func (m smallMesh) stream(request client.Request, text string) (count int, _ error) {
	var last *pb.Event
	for event, err := range m.Stream(m.t.Context(), request) {
		if err != nil {
			return count, err
		}
		if event.GetMode() != pb.StreamMode_STREAM_MODE_VALUES && strings.Contains(string(event.GetData()), text) {
			count++
		}
		last = event
	}
	if last.GetRun().GetStatus() != pb.RunStatus_RUN_STATUS_SUCCEEDED {
		return count, fmt.Errorf("the run ended as %v", last.GetRun())
	}
	return count, nil
}

func TestFourHundredStreamedAgentTurnsFitInTwelveMebibytes(t *testing.T) {
	t.Parallel()
	const threads, turns, tokens = 20, 20, 200
	model := agenttest.Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
		if request.Messages[len(request.Messages)-1].Role != "tool" {
			return agenttest.Call("look", "{}"), nil
		}
		var words []string
		for range tokens {
			words = append(words, "~"+randomText(5))
		}
		return agenttest.Say(strings.Join(words, " ")), nil
	})
	look := tool.New("look", "Look.", func(context.Context, struct{}) (string, error) { return randomText(2048), nil })
	g := agent.MustNew(agent.Config{Name: "g", Model: model, Tools: []*tool.Tool{look}})
	m := startOn(t, smallRedis(t), coordinator.Config{}, g)

	var chats errgroup.Group
	for thread := range threads {
		chats.Go(func() error {
			request := client.Request{
				Graph: "g", Thread: fmt.Sprint(thread), Input: agent.Ask("Look."),
				Modes: []client.Mode{client.Messages, client.Values},
			}
			for turn := range turns {
				got, err := m.stream(request, "~")
				if err != nil {
					return fmt.Errorf("turn %d: %w", turn, err)
				}
				if got < tokens {
					return fmt.Errorf("turn %d streamed %d tokens", turn, got)
				}
			}
			return nil
		})
	}
	equal(t, "the first failure", chats.Wait(), nil)
	for thread := range threads {
		values := ok(m.State(t.Context(), fmt.Sprint(thread), client.StateOptions{})).GetValues()
		equal(t, "messages", len(ok(client.Decode[agent.State](values)).Messages), 4*turns)
	}
	t.Log(m.memory().GetDetail())
}

// bulk is what each run below stores. A hundred of them fill the Redis.
const bulk = 128 << 10

func writesBulk(_ context.Context, s *state) (graph.Update, error) {
	return graph.Update{graph.Set(&s.Note, randomText(bulk))}, nil
}

func bulkGraph(options ...graph.Option) *graph.Graph {
	g := graph.New[state]("g")
	g.Node("write", writesBulk, options...)
	g.Edge(graph.Start, "write", graph.End)
	return g.MustCompile()
}

func (m smallMesh) run(thread string, log ...string) error {
	return invokeErr(m.t, m.Mesh, client.Request{Graph: "g", Thread: thread, Input: state{Log: log}})
}

func TestFinishedRunsEventsGiveWayOldestFirst(t *testing.T) {
	t.Parallel()
	const runs = 200
	emits := func(ctx context.Context, _ *state) (graph.Update, error) {
		return logged("ran"), graph.Emit(ctx, "~"+randomText(bulk))
	}
	m := startOn(t, smallRedis(t), coordinator.Config{}, chain("g", "emit", emits).MustCompile())
	custom := []client.Mode{client.Custom}
	for range runs {
		request := client.Request{Graph: "g", Thread: "t", Input: state{}, Modes: custom}
		equal(t, "events", ok(m.stream(request, "~")), 1)
	}
	_, values := stateOf(t, m.Mesh, "t")
	equal(t, "runs in the thread's state", len(values.Log), runs)

	replay := func(run *pb.Run) error {
		for _, err := range m.Watch(t.Context(), "t", run.GetId(), client.WatchOptions{Modes: custom}) {
			if err != nil {
				return err
			}
		}
		return nil
	}
	all := collect(m.Runs(t.Context(), "t"))
	refused(t, replay(all[runs-1]), fault.EventsExpired)
	equal(t, "the error of the latest run's replay", replay(all[0]), nil)
}

func TestCachedResultsGiveWayAndItemsDoNot(t *testing.T) {
	t.Parallel()
	m := startOn(t, smallRedis(t), coordinator.Config{}, bulkGraph(graph.Cache(time.Hour)))
	equal(t, "the item's error", m.Store().Put(t.Context(), []string{"a"}, "k", 1, 5*time.Minute), nil)
	for i := range 200 {
		equal(t, "the run's error", m.run("t", fmt.Sprint(i)), nil)
		equal(t, "the deletion's error", m.DeleteThread(t.Context(), "t"), nil)
	}
	var item int
	ok(m.Store().Get(t.Context(), []string{"a"}, "k", &item))
	equal(t, "the item", item, 1)
}

func TestPruningThatIsPlannedIsDoneBeforeARunIsRefused(t *testing.T) {
	t.Parallel()
	m := startOn(t, smallRedis(t), coordinator.Config{KeepCheckpoints: 3}, bulkGraph())
	for i := range 200 {
		equal(t, "the run's error", m.run(fmt.Sprint(i%4)), nil)
	}
	equal(t, "threads", ok(m.CountThreads(t.Context(), client.ThreadFilter{})), 4)
}

func TestTemporaryThreadsGiveWayOnceTheirRunsHaveSettled(t *testing.T) {
	t.Parallel()
	m := startOn(t, smallRedis(t), coordinator.Config{ReplayWindow: 20 * time.Second}, bulkGraph())
	equal(t, "the run's error", m.run("lasting"), nil)
	before := m.metric("store_evictions_total", "temporary_thread")
	for m.metric("store_evictions_total", "temporary_thread") == before {
		eventually(t, "a run to be let in", func() bool { return m.run("") == nil })
	}
	_, values := stateOf(t, m.Mesh, "lasting")
	equal(t, "the other thread's note", len(values.Note), bulk)
}

// fill adds checkpoints to threads, eight to each, until the store refuses one. It lists the threads, and says how
// many checkpoints went in after doctor's first warning.
func (m smallMesh) fill(prefix string) (threads []string, afterWarning int) {
	for i := 0; ; i++ {
		thread := fmt.Sprint(prefix, i/8)
		_, err := m.UpdateState(m.t.Context(), thread, client.Edit{Graph: "g", Values: state{Note: randomText(bulk)}})
		if err != nil {
			refused(m.t, err, fault.StoreFull, "maxmemory", "stepmesh doctor")
			return threads, afterWarning
		}
		if i%8 == 0 {
			threads = append(threads, thread)
		}
		if m.memory().GetLevel() == pb.CheckLevel_CHECK_LEVEL_WARNING {
			afterWarning++
		}
	}
}

// overfill leaves no room even for a small commit, whatever becomes of the buffers of Redis's connections.
func overfill(t *testing.T, redis *testenv.RedisServer) {
	setLimit(t, redis, redisStat(t, redis, "used_memory")-768<<10)
}

func setLimit(t *testing.T, redis *testenv.RedisServer, bytes int) {
	equal(t, "Redis's error", redis.Do(t.Context(), "CONFIG", "SET", "maxmemory", bytes).Err(), nil)
}

func (m smallMesh) awaitRoom() {
	m.t.Helper()
	eventually(m.t, "doctor to find room", func() bool {
		return m.memory().GetLevel() != pb.CheckLevel_CHECK_LEVEL_FAILED
	})
	equal(m.t, "the error of a run after the advice", m.run("after"), nil)
	equal(m.t, "store_full", m.metric("store_full", ""), 0)
}

func TestAStoreThatIsFullOfThreadsSaysSoAndItsAdviceWorks(t *testing.T) {
	t.Parallel()
	set := func(retention *pb.Retention) func(smallMesh, string) error {
		return func(m smallMesh, thread string) error {
			_, err := m.PutThread(m.t.Context(), thread, client.ThreadSettings{Retention: retention})
			return err
		}
	}
	for advice, follow := range map[string]func(m smallMesh, thread string) error{
		"threads delete":       func(m smallMesh, thread string) error { return m.DeleteThread(m.t.Context(), thread) },
		"--keep-checkpoints N": set(&pb.Retention{KeepCheckpoints: new(uint32(1))}),
		"--ttl TIME":           set(&pb.Retention{Ttl: durationpb.New(time.Millisecond)}),
	} {
		t.Run(advice, func(t *testing.T) {
			t.Parallel()
			m := startOn(t, smallRedis(t), coordinator.Config{}, bulkGraph())
			equal(t, "an empty store's level", m.memory().GetLevel(), pb.CheckLevel_CHECK_LEVEL_OK)
			threads, afterWarning := m.fill("t")
			if afterWarning*bulk < smallRedisBytes/10 {
				t.Errorf("only %d checkpoints went in after the first warning", afterWarning)
			}
			check := m.memory()
			if check.GetLevel() != pb.CheckLevel_CHECK_LEVEL_FAILED || !strings.Contains(check.GetDetail(), advice) {
				t.Fatalf("doctor says %v", check)
			}
			equal(t, "store_full", m.metric("store_full", ""), 1)
			equal(t, "store_used_ratio is high", m.metric("store_used_ratio", "") > 0.9, true)

			overfill(t, m.redis)
			refused(t, m.run("refused"), fault.StoreFull)
			refused(t, set(&pb.Retention{})(m, "new"), fault.StoreFull)
			oldest := collect(m.SortedThreads(t.Context(), client.ThreadFilter{},
				client.ThreadOrder{ByUpdate: true, OldestFirst: true}))
			equal(t, "threads that are left", len(oldest), len(threads))
			for _, thread := range oldest[:5] {
				equal(t, "the error of following the advice", follow(m, thread.GetId()), nil)
			}
			m.awaitRoom()
			equal(t, "another thread's checkpoints", len(shape(t, m.Mesh, threads[5], "")), 8)
		})
	}
}

func TestChangedDefaultsReachIdleThreadsInAFullStore(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config      coordinator.Config
		checkpoints int
	}{
		"--thread-ttl":       {coordinator.Config{ThreadTTL: 2 * time.Second}, 0},
		"--keep-checkpoints": {coordinator.Config{KeepCheckpoints: 1}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := smallRedis(t)
			var threads []string
			forever := &pb.Retention{KeepCheckpoints: new(uint32(0)), Ttl: durationpb.New(0)}
			t.Run("before", func(t *testing.T) {
				m := startOn(t, redis, coordinator.Config{ThreadTTL: time.Hour}, bulkGraph())
				threads, _ = m.fill("t")
				ok(m.PutThread(t.Context(), threads[0], client.ThreadSettings{Retention: forever}))
			})
			overfill(t, redis)
			m := startOn(t, redis, c.config)
			for _, thread := range threads[1:] {
				eventually(t, "retention to reach "+thread, func() bool {
					count := 0
					for _, err := range m.History(t.Context(), thread, client.HistoryOptions{}) {
						if err == nil {
							count++
						}
					}
					return count == c.checkpoints
				})
			}
			equal(t, "the checkpoints of a thread with its own retention", len(shape(t, m.Mesh, threads[0], "")), 8)
			m.Serve(t, nodeworker.Config{}, bulkGraph())
			m.awaitRoom()
		})
	}
}

func TestARunThatWaitsForRoomGoesOnWhenItsOwnThreadIsPruned(t *testing.T) {
	t.Parallel()
	held := newGate()
	m := startOn(t, smallRedis(t), coordinator.Config{}, chain("g", "held", held.node).MustCompile())
	for range 40 {
		ok(m.UpdateState(t.Context(), "t", client.Edit{Graph: "g", Values: state{Note: randomText(bulk)}}))
	}
	run := ok(m.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{}}))
	<-held.entered
	overfill(t, m.redis)
	close(held.open)
	waitingFor(t, m.Mesh, run, pb.WaitKind_WAIT_KIND_STORE)
	ok(m.PutThread(t.Context(), "t", client.ThreadSettings{Retention: &pb.Retention{KeepCheckpoints: new(uint32(1))}}))
	equal(t, "the log", ok(join(t, m.Mesh, run)).Output.Log, []string{"held"})
	m.awaitRoom()
}

func TestACancelledTasksWriteDoesNotLandOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	held := newGate()
	writes := func(ctx context.Context, s *state) (graph.Update, error) {
		if _, err := held.node(ctx, s); err != nil {
			return nil, err
		}
		return nil, store.From(ctx).Put(ctx, []string{"a"}, graph.Info(ctx).ThreadID, 1, 0)
	}
	m := startOn(t, smallRedis(t), coordinator.Config{}, chain("g", "write", writes).MustCompile())
	start := func(thread string) *pb.Run {
		run := ok(m.Start(t.Context(), client.Request{Graph: "g", Thread: thread, Input: state{}}))
		<-held.entered
		return run
	}
	cancelled := start("cancelled")
	patient := start("patient")
	setLimit(t, m.redis, 1)
	close(held.open)
	awaitRefusals := func() {
		refusals := func() int {
			_, count, _ := strings.Cut(ok(m.redis.Do(t.Context(), "INFO", "errorstats").Text()), "errorstat_OOM:count=")
			return ok(strconv.Atoi(strings.Fields(count + " 0")[0]))
		}
		before := refusals()
		eventually(t, "more tries", func() bool { return refusals() >= before+6 })
	}
	awaitRefusals()
	ok(m.Cancel(t.Context(), "cancelled", cancelled.GetId()))
	awaitRefusals()
	setLimit(t, m.redis, 0)
	ok(join(t, m.Mesh, patient))
	time.Sleep(time.Second) // a write that still waited would be tried several times
	var keys []string
	for _, item := range collect(m.Store().Search(t.Context(), []string{"a"}, nil)) {
		keys = append(keys, item.Key)
	}
	equal(t, "items", keys, []string{"patient"})
}
