package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

const (
	succeeded     = pb.RunStatus_RUN_STATUS_SUCCEEDED
	first, second = 101, 102 // the workers' process ids
	// updateAt is the second in which the stream delivers the task's update.
	updateAt = 50
)

func at(seconds float64) time.Time { return time.Unix(1000, 0).Add(time.Duration(seconds * 1e9)) }

func tick(execution uint32, n int) *pb.Event {
	return &pb.Event{
		Kind:      pb.EventKind_EVENT_KIND_DATA,
		Mode:      pb.StreamMode_STREAM_MODE_CUSTOM,
		TaskId:    "task",
		Execution: execution,
		Data:      fmt.Appendf(nil, `{"N":%d,"Of":2}`, n),
	}
}

func superseded(execution uint32) *pb.Event {
	return &pb.Event{Kind: pb.EventKind_EVENT_KIND_SUPERSEDED, TaskId: "task", Execution: execution}
}

func update() *pb.Event {
	return &pb.Event{Kind: pb.EventKind_EVENT_KIND_DATA, Mode: pb.StreamMode_STREAM_MODE_UPDATES, TaskId: "task"}
}

// streamed is a sound thread of one run, whose stream and replay have these events.
func streamed(events ...*pb.Event) Thread {
	run := workload.Run{Run: &pb.Run{Id: "run", Status: succeeded}, Output: []byte(`{"n":1}`)}
	run.Events = []workload.Event{{Event: &pb.Event{Kind: pb.EventKind_EVENT_KIND_RUN}}}
	var replay []*pb.Event
	for i, event := range append(events, &pb.Event{Kind: pb.EventKind_EVENT_KIND_END}) {
		event.Id = uint64(i + 1)
		run.Events = append(run.Events, workload.Event{Event: event, Received: at(updateAt)})
		replay = append(replay, proto.CloneOf(event))
	}
	return Thread{ID: "thread", Told: []workload.Run{run}, Stored: Stored{
		Status: pb.ThreadStatus_THREAD_STATUS_IDLE, Values: `{"n":1}`, History: []string{"1", "0"},
		Runs: map[string]pb.RunStatus{"run": succeeded}, Replays: map[string][]*pb.Event{"run": replay},
	}}
}

func sound() Thread { return streamed(tick(1, 1), tick(1, 2), update()) }

func evidenceOf(thread Thread) Evidence {
	return Evidence{Quiet: map[workload.Script]Thread{{}: sound()}, Threads: []Thread{thread}}
}

// expect wants one finding that contains text, or none if anomaly is empty.
func expect(t *testing.T, evidence Evidence, anomaly Anomaly, text string) {
	t.Helper()
	report := Check(evidence)
	if anomaly == "" {
		if !report.Clean() {
			t.Fatalf("got %q", report.Findings)
		}
		return
	}
	var printed strings.Builder
	report.Print(&printed, 1)
	if report.Clean() || len(report.Findings) != 1 || !strings.Contains(printed.String(), "     1  "+string(anomaly)) ||
		!strings.Contains(printed.String(), text) {
		t.Fatalf("want one of %s with %q, got\n%s", anomaly, text, &printed)
	}
}

func TestThreads(t *testing.T) {
	stream := func(events ...*pb.Event) func(*Thread) { return func(th *Thread) { *th = streamed(events...) } }
	for name, c := range map[string]struct {
		spoil   func(*Thread)
		anomaly Anomaly
		text    string
	}{
		"sound":                {func(*Thread) {}, "", ""},
		"superseded execution": {stream(tick(1, 1), superseded(1), tick(2, 1), tick(2, 2), update()), "", ""},

		"other output": {func(th *Thread) { th.Told[0].Output = []byte(`{"n":2}`) }, WrongState, "run 1 gave"},
		"other state":  {func(th *Thread) { th.Stored.Values = `{"n":2}` }, WrongState, "its state is"},
		"extra checkpoint": {
			func(th *Thread) { th.Stored.History = []string{"1", "1", "0"} }, WrongState, "its history",
		},
		"run stored twice": {func(th *Thread) { th.Stored.Runs["again"] = succeeded }, WrongState, "stored 2"},
		"left paused": {
			func(th *Thread) { th.Stored.Status = pb.ThreadStatus_THREAD_STATUS_PAUSED }, WrongState, "PAUSED",
		},

		"client error":  {func(th *Thread) { th.Told[0] = workload.Run{Err: errors.New("gone")} }, LostRun, "gone"},
		"unreadable":    {func(th *Thread) { th.Stored = Stored{Err: errors.New("corrupt")} }, LostRun, "corrupt"},
		"run forgotten": {func(th *Thread) { th.Stored.Runs = nil }, LostRun, "not in the store"},
		"end forgotten": {
			func(th *Thread) { th.Stored.Runs["run"] = pb.RunStatus_RUN_STATUS_RUNNING }, LostRun, "stored as",
		},

		"busy": {func(th *Thread) { th.Stored.Status = pb.ThreadStatus_THREAD_STATUS_BUSY }, StuckThread, "busy"},

		"id skipped": {func(th *Thread) {
			th.Told[0].Events = slices.Delete(th.Told[0].Events, 2, 3)
		}, BrokenStream, "event 3 follows event 1"},
		"id repeated": {func(th *Thread) {
			th.Told[0].Events = slices.Insert(th.Told[0].Events, 2, th.Told[0].Events[1])
		}, BrokenStream, "event 1 follows event 1"},
		"tick skipped":   {stream(tick(1, 2), update()), BrokenStream, "tick 2 after tick 0"},
		"tick repeated":  {stream(tick(1, 1), tick(1, 1), tick(1, 2), update()), BrokenStream, "tick 1 after tick 1"},
		"marker missing": {stream(tick(1, 1), tick(2, 1), tick(2, 2), update()), BrokenStream, "no marker"},
		"tick after marker": {
			stream(tick(1, 1), superseded(1), tick(1, 2), update()), BrokenStream, "after its marker",
		},
		"two executions": {
			stream(tick(1, 1), tick(1, 2), tick(2, 1), tick(2, 2), update()), BrokenStream, "2 times, not 1",
		},
		"update missing":  {stream(tick(1, 1), tick(1, 2)), BrokenStream, "0 times, not 1"},
		"replay is short": {func(th *Thread) { th.Stored.Replays = nil }, BrokenStream, "0 in the replay"},
		"void tick never stored": {func(th *Thread) {
			*th = streamed(tick(1, 1), tick(1, 2), superseded(1), tick(2, 1), tick(2, 2), update())
			th.Stored.Replays["run"] = slices.Delete(th.Stored.Replays["run"], 1, 2)
		}, "", ""},
		"standing tick never stored": {
			func(th *Thread) { th.Stored.Replays["run"] = slices.Delete(th.Stored.Replays["run"], 1, 2) },
			BrokenStream, "in the replay, event 3 follows event 1",
		},
		"replay is not live": {
			func(th *Thread) { th.Stored.Replays["run"][0].Worker = "other" }, BrokenStream, "in the replay",
		},
	} {
		t.Run(name, func(t *testing.T) {
			thread := sound()
			c.spoil(&thread)
			expect(t, evidenceOf(thread), c.anomaly, c.text)
		})
	}
}

func TestStarts(t *testing.T) {
	type change = func(*ledger.Execution)
	start := func(pid int, seconds float64, changes ...change) ledger.Execution {
		e := ledger.Execution{
			Thread:  "thread",
			Run:     "run",
			Task:    "task",
			Step:    1,
			Attempt: 1,
			PID:     pid,
			Started: at(seconds),
		}
		for _, apply := range changes {
			apply(&e)
		}
		return e
	}
	ended := func(outcome ledger.Outcome) change { return func(e *ledger.Execution) { e.Outcome = outcome } }
	resumed := func(e *ledger.Execution) { e.Run = "resume" }
	retried := func(e *ledger.Execution) { e.Attempt = 2 }
	successor := func(e *ledger.Execution) {
		e.Task = "next"
		e.Step = 2
	}
	inSubgraph := func(e *ledger.Execution) { e.NS = "inner:1" }
	fault := func(role faults.Role, action faults.Action, pid int, from, to float64) []faults.Inflicted {
		return []faults.Inflicted{
			{Fault: faults.Fault{Role: role, Action: action}, PID: pid, From: at(from), To: at(to)},
		}
	}
	type starts = []ledger.Execution
	twice := starts{start(first, 10), start(second, 15)}
	killed := fault(faults.Worker, faults.Kill, first, 11, 12)
	frozen := fault(faults.Worker, faults.Freeze, first, 10, 16)

	for name, c := range map[string]struct {
		starts   starts
		faults   []faults.Inflicted
		handouts []ledger.Handout
		anomaly  Anomaly
		text     string
	}{
		"retry":          {starts: starts{start(first, 10, ended(ledger.Failed)), start(first, 11, retried)}},
		"sleep":          {starts: starts{start(first, 10, ended(ledger.Slept)), start(first, 11)}},
		"resume":         {starts: starts{start(first, 10, ended(ledger.Asked)), start(first, 11, resumed)}},
		"worker killed":  {starts: twice, faults: killed},
		"worker cut off": {starts: twice, faults: fault(faults.Worker, faults.Cut, first, 11, 16)},
		"frozen between grant and start": {
			starts: starts{start(second, 14), start(second, 15, successor), start(first, 16.1)}, faults: frozen,
		},
		"a subgraph's steps are its own": {starts: starts{start(first, 9, successor, inSubgraph), start(first, 10)}},

		"no fault": {starts: twice, anomaly: SecondStart},
		"coordinator killed": {
			starts: twice, faults: fault(faults.Coordinator, faults.Kill, first, 11, 12), anomaly: SecondStart,
		},
		"gateway killed": {
			starts: twice, faults: fault(faults.Gateway, faults.Kill, first, 11, 12), anomaly: SecondStart,
		},
		"Python worker killed": {starts: twice, faults: fault(faults.PythonWorker, faults.Kill, first, 11, 12)},
		"other worker killed": {
			starts: twice, faults: fault(faults.Worker, faults.Kill, second, 11, 12), anomaly: SecondStart,
		},
		"worker drained": {
			starts: twice, faults: fault(faults.Worker, faults.Terminate, first, 11, 12), anomaly: SecondStart,
		},
		"fault long before": {
			starts: twice, faults: fault(faults.Worker, faults.Freeze, first, 5, 8), anomaly: SecondStart,
		},
		"fault afterwards": {
			starts: twice, faults: fault(faults.Worker, faults.Kill, first, 16, 17), anomaly: SecondStart,
		},
		"asked twice in a run": {
			starts: starts{start(first, 10, ended(ledger.Asked)), start(first, 11)}, anomaly: SecondStart,
		},
		"attempt repeated": {
			starts: starts{start(first, 10, ended(ledger.Failed)), start(first, 11)}, anomaly: SecondStart,
		},

		"after its update": {
			starts: starts{start(first, 10), start(second, updateAt+1)}, faults: killed,
			anomaly: Rerun, text: "handed out",
		},
		"after its caller had the result": {
			starts: twice, faults: killed, handouts: []ledger.Handout{{Thread: "thread", Task: "task", At: at(10.5)}},
			anomaly: Rerun, text: "handed out",
		},
		"after its successor": {
			starts: append(starts{start(second, 10.5, successor)}, twice...), faults: killed,
			anomaly: Rerun, text: "later superstep",
		},
		"finished sibling": {
			starts:  starts{start(first, 10, ended(ledger.Done)), start(first, 11, resumed)},
			anomaly: Rerun, text: "earlier run",
		},
		"accepted before the freeze": {
			starts: starts{start(second, 8), start(second, 9, successor), start(first, 16.1)}, faults: frozen,
			anomaly: Rerun,
		},
		"long after the thaw": {
			starts: starts{start(second, 14), start(second, 15, successor), start(first, 18)}, faults: frozen,
			anomaly: Rerun,
		},
	} {
		t.Run(name, func(t *testing.T) {
			evidence := evidenceOf(sound())
			evidence.Ledger = ledger.Contents{Executions: c.starts, Handouts: c.handouts}
			evidence.Faults = c.faults
			expect(t, evidence, c.anomaly, c.text)
		})
	}
}
