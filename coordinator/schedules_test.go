package coordinator_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// skipToHalfPast puts the mesh's clock between two ticks of an hourly schedule. It must not have been moved before.
func skipToHalfPast(t *testing.T, mesh *stepmeshtest.Mesh) (now time.Time) {
	t.Helper()
	now = time.Now().Truncate(time.Hour).Add(90 * time.Minute)
	mesh.Skip(t, time.Until(now))
	return now
}

func logsContext(ctx context.Context, _ *state) (graph.Update, error) {
	text, err := graph.RunContext[string](ctx)
	return logged(text), err
}

func TestAScheduleTicksUntilItsEnd(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "log", logsContext).MustCompile())
	now := skipToHalfPast(t, mesh)
	schedule := client.Schedule{
		ID: "hourly", Cron: "0 * * * *", EndsAt: now.Add(5 * time.Hour),
		Run: client.Request{Graph: "g", Thread: "t", Input: state{}, Context: "secret"},
	}
	made := ok(mesh.CreateSchedule(t.Context(), schedule))
	equal(t, "next tick", made.GetNextTickAt().AsTime(), now.Add(30*time.Minute).UTC())
	equal(t, "the context that is shown", made.GetRun().GetContext(), nil)
	_, err := mesh.CreateSchedule(t.Context(), schedule)
	refused(t, err, fault.AlreadyExists, "hourly")

	mesh.Skip(t, 2*time.Hour)
	ok(mesh.UpdateSchedule(t.Context(), client.Schedule{ID: "hourly", Paused: true}, "paused"))
	mesh.Skip(t, 2*time.Hour)
	schedule.Run.Context = "new"
	ok(mesh.UpdateSchedule(t.Context(), schedule, "paused", "run.context"))
	mesh.Skip(t, day)
	equal(t, "log", logOf(t, mesh, "t"), []string{"secret", "secret", "new"})
	ended := ok(mesh.Schedule(t.Context(), "hourly"))
	equal(t, "has a next tick", ended.GetNextTickAt() != nil, false)
	last := ok(mesh.Run(t.Context(), "t", ended.GetLastTick().GetRunId()))
	equal(t, "metadata", string(last.GetMetadata()),
		`{"schedule_id":"hourly","tick":"`+now.Add(270*time.Minute).UTC().Format(time.RFC3339)+`"}`)

	equal(t, "error", mesh.DeleteSchedule(t.Context(), "hourly"), nil)
	equal(t, "schedules", len(collect(mesh.Schedules(t.Context()))), 0)
}

func TestATickWhoseLastRunIsStillGoing(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "wait", awaits(0, "never")).MustCompile())
	skipToHalfPast(t, mesh)
	strategies := map[string]client.Strategy{
		"enqueue":   client.Enqueue,
		"reject":    client.Reject,
		"interrupt": client.Interrupt,
	}
	for name, strategy := range strategies {
		run := client.Request{Graph: "g", Input: state{Note: name}, IfBusy: strategy}
		ok(
			mesh.CreateSchedule(
				t.Context(),
				client.Schedule{ID: "own " + name, Cron: "@hourly", Run: run, KeepThreads: true},
			),
		)
		run.Thread = name
		run.Input = state{}
		ok(mesh.CreateSchedule(t.Context(), client.Schedule{ID: name, Cron: "@hourly", Run: run}))
	}
	mesh.Skip(t, 3*time.Hour)

	const queued, running, cancelled = "RUN_STATUS_QUEUED", "RUN_STATUS_RUNNING", "RUN_STATUS_CANCELLED"
	for name, want := range map[string][]string{
		"enqueue": {queued, queued, running}, "reject": {running}, "interrupt": {running, cancelled, cancelled},
	} {
		var statuses []string
		for _, run := range collect(mesh.Runs(t.Context(), name)) {
			statuses = append(statuses, run.GetStatus().String())
		}
		equal(t, name, statuses, want)
	}
	for name, want := range map[string]int{"enqueue": 3, "reject": 1, "interrupt": 1} {
		equal(t, "runs that are going for "+name, len(send(t, mesh, client.Event{Name: "never", Key: name})), want)
	}
	for _, id := range []string{"reject", "own reject"} {
		equal(t, id, ok(mesh.Schedule(t.Context(), id)).GetLastTick().GetError().GetCode(), fault.ThreadBusy)
	}
}

func TestABadScheduleIsRefused(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, chain("g", "log", logsContext).MustCompile())
	good := client.Request{Graph: "g", Input: state{}}
	for mention, schedule := range map[string]client.Schedule{
		"five fields":  {Cron: "9 * *", Run: good},
		"61":           {Cron: "61 * * * *", Run: good},
		"no such date": {Cron: "0 0 30 2 *", Run: good},
		"Mars/Base":    {Cron: "@daily", TimeZone: "Mars/Base", Run: good},
		"needs a grap": {Cron: "@daily", Run: client.Request{Input: state{}}},
		"log":          {Cron: "@daily", Run: client.Request{Graph: "g", Input: map[string]int{"log": 1}}},
		"webhook":      {Cron: "@daily", Run: client.Request{Graph: "g", Input: state{}, Webhook: "ftp://a.example"}},
	} {
		_, err := mesh.CreateSchedule(t.Context(), schedule)
		refused(t, err, fault.InvalidArgument, mention)
	}
	made := ok(mesh.CreateSchedule(t.Context(), client.Schedule{Cron: "@daily", Run: good}))
	_, err := mesh.UpdateSchedule(t.Context(), client.Schedule{ID: made.GetId(), Cron: "soon"}, "expression")
	refused(t, err, fault.InvalidArgument, "soon")
	_, err = mesh.UpdateSchedule(t.Context(), client.Schedule{ID: made.GetId()}, "last_tick")
	refused(t, err, fault.InvalidArgument, "last_tick")
	equal(t, "expression", ok(mesh.Schedule(t.Context(), made.GetId())).GetExpression(), "@daily")
}

func TestSchedulesAndLimitsGoIntoExports(t *testing.T) {
	t.Parallel()
	g := chain("g", "log", logsContext).MustCompile()
	from := stepmeshtest.Start(t, g)
	run := client.Request{Graph: "g", Thread: "t", Input: state{}, Context: "secret"}
	ok(from.CreateSchedule(t.Context(), client.Schedule{ID: "s", Cron: "@yearly", Run: run}))
	equal(t, "error", from.SetLimit(t.Context(), client.Limit{Name: "fair", Pool: "default"}), nil)

	for _, secrets := range []bool{false, true} {
		var file bytes.Buffer
		ok(from.Export(t.Context(), &file, nil, client.ExportOptions{Shared: true, Secrets: secrets}))
		to := stepmeshtest.Start(t, g)
		ok(
			to.Import(
				t.Context(),
				bytes.NewReader(file.Bytes()),
				int64(file.Len()),
				client.ImportOptions{SkipExisting: true},
			),
		)
		equal(t, "limit", ok(to.Limits(t.Context()))[0].GetLimit().GetName(), "fair")
		equal(t, "paused", ok(to.Schedule(t.Context(), "s")).GetPaused(), !secrets)
		if !secrets {
			_, err := to.UpdateSchedule(t.Context(), client.Schedule{ID: "s"}, "paused")
			refused(t, err, fault.InvalidArgument, "context")
			ok(to.UpdateSchedule(t.Context(), client.Schedule{ID: "s", Run: run}, "paused", "run.context"))
		}
		next := ok(to.Schedule(t.Context(), "s")).GetNextTickAt().AsTime()
		to.Skip(t, time.Until(next)+time.Minute)
		equal(t, "log", logOf(t, to, "t"), []string{"secret"})
		equal(t, "status", statusOf(t, to, "t"), pb.ThreadStatus_THREAD_STATUS_IDLE)
	}
}

func TestATickThatRejectsLeavesAQuestionOpen(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "ask", l.asks("ok?")).MustCompile())
	skipToHalfPast(t, mesh)
	run := client.Request{Graph: "g", Thread: "t", Input: state{}, IfBusy: client.Reject}
	ok(mesh.CreateSchedule(t.Context(), client.Schedule{ID: "s", Cron: "@hourly", Run: run}))
	mesh.Skip(t, 3*time.Hour)
	equal(t, "starts", l.take(), map[string]int{"ask": 1})
	equal(t, "last tick", ok(mesh.Schedule(t.Context(), "s")).GetLastTick().GetError().GetCode(), fault.ThreadBusy)
}
