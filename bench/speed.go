package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
)

// counted runs a graph on a new thread, and checks its count.
func (m *mesh) counted(ctx context.Context, name string, input counter, want int) error {
	result, err := client.Invoke[counter](ctx, m.client, client.Request{Graph: name, Thread: rand.Text(), Input: input})
	if err == nil && result.Output.Count != want {
		err = fmt.Errorf("%s counted %d, not %d", name, result.Output.Count, want)
	}
	return err
}

func (m *mesh) chain(ctx context.Context) error {
	return m.counted(ctx, "chain", counter{}, chainSteps)
}

func latency(ctx context.Context, m *mesh) error {
	const warmUp, runs = 50, 500
	samples, err := timed(warmUp+runs, func() error { return m.chain(ctx) })
	if err != nil {
		return err
	}
	for i := range samples {
		samples[i] /= chainSteps
	}
	median, text := spread(samples[warmUp:], "%.3f")
	report("ms a step, one 20-step chain at a time", text, "0.5", median <= 0.5)
	return nil
}

func throughput(ctx context.Context, m *mesh) error {
	const (
		callers, rounds = 256, 5
		round           = 3 * time.Second
	)
	var finished atomic.Int64
	var done atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	for range callers {
		group.Go(func() (err error) {
			for err == nil && !done.Load() {
				err = m.chain(ctx)
				finished.Add(1)
			}
			return err
		})
	}
	time.Sleep(round)
	for _, s := range []*service{m.coordinator, m.store, m.worker} {
		if *profileDir != "" {
			group.Go(func() error { return s.profile(ctx, rounds*round) })
		}
	}
	usage, first := m.cpuUsage(), finished.Load()
	rates := make([]float64, rounds)
	for i := range rates {
		before, began := finished.Load(), time.Now()
		time.Sleep(round)
		rates[i] = float64((finished.Load()-before)*chainSteps) / time.Since(began).Seconds()
	}
	cost := usage((finished.Load() - first) * chainSteps)
	done.Store(true)
	if err := group.Wait(); err != nil {
		return err
	}
	median, text := spread(rates, "%.0f")
	report("steps a second, 256 chains at once", text, "10000", median >= 10000)
	fmt.Printf("  CPU µs a step: %s\n", cost)
	return nil
}

// cpuUsage returns a function that shares out the processor time used since, over a number of steps.
func (m *mesh) cpuUsage() func(steps int64) string {
	names, pids := []string{"client"}, []int{os.Getpid()}
	for _, s := range m.processes {
		names, pids = append(names, s.name), append(pids, s.PID())
	}
	before := make([]float64, len(pids))
	for i, pid := range pids {
		before[i] = cpuSeconds(pid)
	}
	return func(steps int64) string {
		for i, pid := range pids {
			names[i] += fmt.Sprintf(" %.1f", (cpuSeconds(pid)-before[i])*1e6/float64(steps))
		}
		return strings.Join(names, ", ")
	}
}

func (s *service) profile(ctx context.Context, d time.Duration) error {
	profile, err := s.get(ctx, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", d.Seconds()))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*profileDir, s.name+".prof"), profile, 0o600)
}

func fanOut(ctx context.Context, m *mesh) error {
	for _, width := range []int{1000, 10000} {
		samples, err := timed(6, func() error { return m.counted(ctx, "fanout", counter{Width: width}, width) })
		if err != nil {
			return err
		}
		_, text := spread(samples[1:], "%.0f")
		report(fmt.Sprintf("ms for %d Sends", width), text, "", false)
	}
	return nil
}
