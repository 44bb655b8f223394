package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	warmUpRuns       = 5_000
	waitingThreads   = 100_000
	waitingSchedules = 10_000
	restFor          = 30 * time.Second
	firstRenewal     = time.Minute

	timersPerSecond = 100
	timerSeconds    = 30

	floodTasks = 10_000
	taskTime   = 200 * time.Millisecond
)

type timing struct {
	// Due is when a timer is to fire, and Began when the node had waited it out or got its turn.
	Due   time.Time `json:"due,omitzero"`
	Began time.Time `json:"began,omitzero"`
	Key   string    `json:"key,omitzero"`
	Width int       `json:"width,omitzero"`
}

func began(s *timing) graph.Update { return graph.Update{graph.Set(&s.Began, time.Now())} }

func waitingGraphs() []*graph.Graph {
	flood := graph.New[timing]("flood")
	flood.Node("work", takeTurn)
	flood.Route(graph.Start, func(_ context.Context, s *timing) (next graph.Next, _ error) {
		for range s.Width {
			next = append(next, graph.Send("work", timing{Key: s.Key}))
		}
		return next, nil
	}, graph.Among("work"))
	return []*graph.Graph{
		flood.MustCompile(),
		single("await", func(ctx context.Context, _ *timing) (graph.Update, error) {
			event := graph.Event{Name: "paid", Key: graph.Info(ctx).ThreadID, Timeout: 24 * time.Hour}
			_, err := graph.WaitForEvent[any](ctx, event)
			return nil, err
		}),
		single("lapse", func(ctx context.Context, s *timing) (graph.Update, error) {
			_, err := graph.Interrupt[bool](ctx, "go on?", graph.Deadline{After: time.Until(s.Due), Default: true})
			return began(s), err
		}),
		single("stamp", func(_ context.Context, s *timing) (graph.Update, error) { return began(s), nil }),
	}
}

// takeTurn notes its start unless it is one of the flood.
func takeTurn(_ context.Context, s *timing) (update graph.Update, _ error) {
	if s.Key != "flood" {
		update = began(s)
	}
	time.Sleep(taskTime)
	return update, nil
}

func inParallel(ctx context.Context, count int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(256)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// waitingCost measures a mesh at rest, then with threads and schedules that wait, and then has timers fire among them.
func waitingCost(ctx context.Context, m *mesh) error {
	// Connections and streams to the store open on first use, and stay. These runs open them, and leave nothing
	// waiting.
	err := inParallel(ctx, warmUpRuns, func(ctx context.Context, i int) error {
		request := client.Request{Graph: "stamp", Thread: fmt.Sprint("warm-", i), Input: timing{}}
		_, err := client.Invoke[timing](ctx, m.client, request)
		return err
	})
	if err != nil {
		return err
	}
	// When connections are first renewed, the worker gains one, since its stream stays on the old one.
	time.Sleep(firstRenewal)
	empty, err := m.atRest(ctx)
	if err != nil {
		return err
	}
	report("nothing waits: percent of a core, goroutines", empty.String())
	if err := m.addWaiting(ctx); err != nil {
		return err
	}
	full, err := m.atRest(ctx)
	if err != nil {
		return err
	}
	met := full.percent-empty.percent < 2 && full.goroutines <= empty.goroutines
	reportTarget("100,000 threads and 10,000 schedules wait", full.String(), "no goroutine and under 2 more", met)
	receipts, err := m.client.SendEvent(ctx, client.Event{Name: "paid", Key: "waiting-0"})
	if len(receipts) != 1 {
		return errors.Join(errors.New("a thread that should wait did not get its event"), err)
	}
	return m.timeTimers(ctx)
}

// restCost is that of the coordinator, checkpointsvc and Redis together. The goroutines are the coordinator's.
type restCost struct {
	percent    float64
	goroutines int
}

func (c restCost) String() string { return fmt.Sprintf("%.2f, %d", c.percent, c.goroutines) }

func (m *mesh) atRest(ctx context.Context) (restCost, error) {
	used := func() float64 {
		return cpuSeconds(m.coordinator.PID()) + cpuSeconds(m.store.PID()) + cpuSeconds(m.redis.PID())
	}
	time.Sleep(restFor / 2)
	before := used()
	time.Sleep(restFor)
	percent := 100 * (used() - before) / restFor.Seconds()
	size, err := m.coordinator.footprint(ctx)
	return restCost{percent: percent, goroutines: size.Goroutines}, err
}

// addWaiting has half of the threads wait for an event, and half for an answer with a deadline.
func (m *mesh) addWaiting(ctx context.Context) error {
	tomorrow := time.Now().UTC().Add(23 * time.Hour)
	err := inParallel(ctx, waitingThreads, func(ctx context.Context, i int) error {
		request := client.Request{
			Graph:  []string{"await", "lapse"}[i%2],
			Thread: fmt.Sprint("waiting-", i),
			Input:  timing{Due: tomorrow},
			Modes:  []client.Mode{client.Custom},
		}
		if _, err := m.client.Start(ctx, request); err != nil {
			return err
		}
		for {
			thread, err := m.client.Thread(ctx, request.Thread)
			if err != nil || thread.GetDeadline() != nil || len(thread.GetAwaitedEvents()) > 0 {
				return err
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	if err != nil {
		return err
	}
	return inParallel(ctx, waitingSchedules, func(ctx context.Context, i int) error {
		_, err := m.client.CreateSchedule(ctx, client.Schedule{
			Cron: fmt.Sprintf("%d %d * * *", i%60, tomorrow.Hour()),
			Run:  client.Request{Graph: "stamp", Input: timing{}},
		})
		return err
	})
}

// timeTimers has deadlines and delays take turns. A timer counts as fired when its node runs on a worker.
func (m *mesh) timeTimers(ctx context.Context) error {
	late := make([]float64, timersPerSecond*timerSeconds)
	first := time.Now().Add(15 * time.Second)
	thread := func(i int) string { return fmt.Sprint("timer-", i) }
	err := inParallel(ctx, len(late), func(ctx context.Context, i int) error {
		due := first.Add(time.Duration(i) * time.Second / timersPerSecond)
		request := client.Request{Graph: "lapse", Thread: thread(i), Input: timing{Due: due}}
		if i%2 == 0 {
			request.Graph = "stamp"
			request.Delay = time.Until(due)
		}
		_, err := m.client.Start(ctx, request)
		return err
	})
	if err != nil {
		return err
	}
	time.Sleep(time.Until(first) + (timerSeconds+5)*time.Second)
	err = inParallel(ctx, len(late), func(ctx context.Context, i int) error {
		state, err := m.client.State(ctx, thread(i), client.StateOptions{})
		if err != nil {
			return err
		}
		times, err := client.Decode[timing](state.GetValues())
		if err == nil && times.Began.Before(times.Due) {
			err = fmt.Errorf("timer %d has fired early, or not at all", i)
		}
		late[i] = float64(times.Began.Sub(times.Due)) / float64(time.Millisecond)
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(late)
	reportTarget(
		"100 timers a second: ms late",
		percentiles(late, "%.0f"),
		"99% within 1,000",
		late[len(late)*99/100] <= 1000,
	)
	return nil
}

// fairness has single tasks of other keys come while one key has a flood of tasks, in one run or in many.
func fairness(ctx context.Context, m *mesh) error {
	limit := client.Limit{Name: "fair", Node: "work", Key: "arg.key", Total: client.Allowance{Concurrency: 4}}
	if err := m.client.SetLimit(ctx, limit); err != nil {
		return err
	}
	// More than that are queued at the start, so that enough still are at the end.
	const queued = floodTasks + floodTasks/10
	for _, runs := range []int{1, queued} {
		flood := make([]*pb.Run, runs)
		err := inParallel(ctx, runs, func(ctx context.Context, i int) (err error) {
			flood[i], err = m.client.Start(
				ctx,
				client.Request{Graph: "flood", Input: timing{Key: "flood", Width: queued / runs}},
			)
			return err
		})
		if err != nil {
			return err
		}
		time.Sleep(3 * time.Second)
		if err := m.timeNewcomers(ctx, runs); err != nil {
			return err
		}
		err = inParallel(ctx, runs, func(ctx context.Context, i int) error {
			_, err := m.client.Cancel(ctx, flood[i].GetThreadId(), flood[i].GetId())
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mesh) timeNewcomers(ctx context.Context, runs int) error {
	var waits []float64
	for i := range 41 {
		time.Sleep(taskTime * time.Duration(i) / 41)
		asked := time.Now()
		request := client.Request{Graph: "flood", Input: timing{Key: fmt.Sprint("other-", i), Width: 1}}
		result, err := client.Invoke[timing](ctx, m.client, request)
		if err != nil {
			return err
		}
		waits = append(waits, float64(result.Output.Began.Sub(asked))/float64(taskTime))
	}
	limits, err := m.client.Limits(ctx)
	if err != nil {
		return err
	}
	if left := limits[0].GetWaiting(); left < floodTasks {
		return fmt.Errorf("only %d tasks are queued", left)
	}
	_, text := spread(waits, "%.2f")
	label := fmt.Sprintf("behind %d runs: another key's wait, in tasks", runs)
	reportTarget(label, text, "within 2", slices.Max(waits) <= 2)
	return nil
}
