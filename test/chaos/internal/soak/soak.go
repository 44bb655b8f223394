// Package soak keeps a steady load on a mesh with retention on, and checks that nothing grows.
package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

const (
	samples = 180
	chats   = 10
	// Each chat takes a turn, and each of the other clients starts a thread, once in an interval.
	chatInterval   = time.Second
	threadInterval = 500 * time.Millisecond
)

// Config describes a soak.
type Config struct {
	// Binary is the stepmesh program, and Dir receives logs and data.
	Binary, Dir string
	Duration    time.Duration
}

// Run soaks a mesh and prints a table. An error means that something grew, or that a run failed.
func Run(ctx context.Context, config Config, out io.Writer) error {
	// Retention must have caught up with the load well before the middle third.
	ttl := config.Duration / 15
	m, err := mesh.Start(mesh.Config{Binary: config.Binary, Dir: config.Dir, CoordinatorFlags: []string{
		"--keep-checkpoints", "5",
		"--thread-ttl", max(ttl, 10*time.Second).String(),
		"--replay-window", max(ttl/3, 5*time.Second).String(),
	}})
	if err != nil {
		return err
	}
	defer m.Close()
	ctx, stop := context.WithCancelCause(ctx)
	l := &load{client: m.Client, fail: stop}
	defer l.clients.Wait()
	defer stop(nil)
	l.start(ctx)
	l.browse(ctx, m.Coordinators)

	var all table
	ticker := time.NewTicker(config.Duration / samples)
	defer ticker.Stop()
	for range samples {
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), m.Crashes())
		case <-ticker.C:
		}
		readings, err := sample(ctx, m)
		if err != nil {
			return errors.Join(err, context.Cause(ctx), m.Crashes())
		}
		all.add(readings)
	}
	fmt.Fprintf(out, "%d runs in %v; means of %d samples for each third\n", l.runs.Load(), config.Duration, samples/3)
	return all.judge(out)
}

// load is the soak's clients.
type load struct {
	client  *client.Client
	fail    context.CancelCauseFunc
	clients sync.WaitGroup
	runs    atomic.Int64
}

func (l *load) start(ctx context.Context) {
	once := func(graph string, thread func(turn int) string) func(int, workload.Style) []workload.Run {
		return func(turn int, style workload.Style) []workload.Run {
			request := workload.Script{Graph: graph, Seed: turn % 4}.Request(thread(turn), turn)
			return []workload.Run{workload.Do(ctx, l.client, request, style)}
		}
	}
	for chat := range chats {
		l.repeat(ctx, chatInterval, once(workload.Chat, func(int) string { return fmt.Sprint("chat-", chat) }))
	}
	// Nobody answers these, so only expiry removes them.
	l.repeat(ctx, threadInterval, once(workload.Approval, func(turn int) string { return fmt.Sprint("paused-", turn) }))
	l.repeat(ctx, threadInterval, once(workload.FanOut, func(int) string { return "" }))
	l.repeat(ctx, threadInterval, func(turn int, style workload.Style) []workload.Run {
		script := workload.Script{Graph: workload.Names[turn%len(workload.Names)], Seed: turn % 4}
		return workload.Play(ctx, l.client, script, fmt.Sprint("finished-", turn), style)
	})
}

// repeat starts a client that acts once in each interval, or as often as it can.
func (l *load) repeat(
	ctx context.Context,
	interval time.Duration,
	act func(turn int, style workload.Style) []workload.Run,
) {
	l.clients.Go(func() {
		due := time.Now()
		for turn := 0; ; turn++ {
			if !rpc.Sleep(ctx, time.Until(due)) {
				return
			}
			due = time.Now().Add(interval)
			for _, run := range act(turn, workload.Style(turn)%workload.Styles) {
				l.runs.Add(1)
				if run.Err != nil {
					l.fail(fmt.Errorf("a run failed: %w", run.Err))
				}
			}
		}
	})
}
