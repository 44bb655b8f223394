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

const (
	callers    = 256
	warmUp     = 2 * time.Second
	measureFor = 3 * time.Second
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

// workload measures something that runs one chain to its end.
type workload func(ctx context.Context, chain func(context.Context) error) (float64, error)

func onChain(measure workload) meshMeasurement {
	return func(ctx context.Context, m *mesh) (float64, error) { return measure(ctx, m.chain) }
}

// latency is the median milliseconds a step, a run's start and end included.
func latency(ctx context.Context, chain func(context.Context) error) (float64, error) {
	samples, err := timed(110, func() error { return chain(ctx) })
	if err != nil {
		return 0, err
	}
	median, _ := spread(samples[10:], "%f")
	return median / chainSteps, nil
}

func throughput(ctx context.Context, chain func(context.Context) error) (float64, error) {
	return stepRate(ctx, callers, chain, sleepWhileMeasured)
}

func sleepWhileMeasured() { time.Sleep(measureFor) }

// stepRate runs chains from several callers, and gives the steps a second after a warm-up. It measures
// for as long as during runs.
func stepRate(ctx context.Context, callers int, chain func(context.Context) error, during func()) (float64, error) {
	var finished atomic.Int64
	var done atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	for i := range callers {
		group.Go(func() (err error) {
			// Callers that start together end together, which would make the count jump.
			time.Sleep(warmUp / 2 * time.Duration(i) / time.Duration(callers))
			for err == nil && !done.Load() {
				err = chain(ctx)
				finished.Add(1)
			}
			return err
		})
	}
	time.Sleep(warmUp)
	before := finished.Load()
	began := time.Now()
	during()
	rate := float64((finished.Load()-before)*chainSteps) / time.Since(began).Seconds()
	done.Store(true)
	return rate, group.Wait()
}

// stepCost says what a step takes at full load, in processor time and Redis commands.
func stepCost(ctx context.Context, m *mesh) error {
	const span = 10 * time.Second
	names := []string{"client"}
	pids := []int{os.Getpid()}
	for _, s := range m.processes {
		names = append(names, s.name)
		pids = append(pids, s.PID())
	}
	used := make([]float64, len(pids))
	commands := 0.0
	var profiles errgroup.Group
	// What was used in the span is the counters at its end, less those at its start.
	const atStart, atEnd = -1, 1
	count := func(sign float64) {
		for i, pid := range pids {
			used[i] += sign * cpuSeconds(pid)
		}
		commands += sign * m.redisCommands(ctx)
	}
	rate, err := stepRate(ctx, callers, m.chain, func() {
		for _, s := range []*service{m.coordinator, m.store, m.worker} {
			if *profileDir != "" {
				profiles.Go(func() error { return s.profile(ctx, span, *profileDir) })
			}
		}
		count(atStart)
		time.Sleep(span)
		count(atEnd)
	})
	if err != nil {
		return err
	}
	steps := rate * span.Seconds()
	for i := range names {
		names[i] += fmt.Sprintf(" %.1f", used[i]*1e6/steps)
	}
	report("steps a second", fmt.Sprintf("%.0f", rate))
	report("Redis commands a step, those in scripts included", fmt.Sprintf("%.1f", commands/steps))
	fmt.Printf("  CPU µs a step: %s\n", strings.Join(names, ", "))
	return profiles.Wait()
}

func (s *service) profile(ctx context.Context, d time.Duration, dir string) error {
	profile, err := s.get(ctx, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", d.Seconds()))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, s.name+".prof"), profile, 0o600)
}

func fanOut(ctx context.Context, m *mesh) error {
	widths := []int{1000, 10000}
	samples := make([][]float64, 2)
	medians := make([]float64, 2)
	for range 8 {
		for i, width := range widths {
			once, err := timed(1, func() error { return m.counted(ctx, "fanout", counter{Width: width}, width) })
			if err != nil {
				return err
			}
			samples[i] = append(samples[i], once...)
		}
	}
	for i, width := range widths {
		var text string
		medians[i], text = spread(samples[i][1:], "%.0f")
		report(fmt.Sprintf("ms for %d Sends", width), text)
	}
	ratio("fanout_growth", medians[1]/medians[0], atMost, 12)
	return nil
}
