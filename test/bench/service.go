package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func percentiles(samples []float64, format string) string {
	slices.Sort(samples)
	return fmt.Sprintf(format+", "+format, samples[len(samples)/2], samples[len(samples)*99/100])
}

// halfLoad starts chains on a timetable, and times each from when it was due.
func halfLoad(ctx context.Context, m *mesh) error {
	const span = 10 * time.Second
	full, err := throughput(ctx, m.chain)
	if err != nil {
		return err
	}
	gap := time.Duration(float64(time.Second) * chainSteps / (full / 2))
	var mu sync.Mutex
	var samples []float64
	var group errgroup.Group
	began := time.Now()
	for due := time.Duration(0); due < span; due += gap {
		dueAt := began.Add(due)
		time.Sleep(time.Until(dueAt))
		group.Go(func() error {
			err := m.chain(ctx)
			mu.Lock()
			defer mu.Unlock()
			samples = append(samples, time.Since(dueAt).Seconds()*1000/chainSteps)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	report(fmt.Sprintf("ms a step at %.0f steps a second: median, 99th", full/2), percentiles(samples, "%.2f"))
	return nil
}

// tokenDelay is the time from a node's emitting to its client's reading.
func tokenDelay(ctx context.Context, m *mesh) error {
	var samples []float64
	request := client.Request{Graph: "tokens", Input: counter{}, Modes: []client.Mode{client.Custom}}
	for event, err := range m.client.Stream(ctx, request) {
		var sent time.Time
		if event.GetKind() == pb.EventKind_EVENT_KIND_DATA {
			sent, err = client.Decode[time.Time](event.GetData())
			samples = append(samples, time.Since(sent).Seconds()*1000)
		}
		if err != nil {
			return err
		}
	}
	if len(samples) != tokenCount {
		return fmt.Errorf("%d tokens arrived", len(samples))
	}
	report("ms added to a streamed token: median, 99th", percentiles(samples, "%.2f"))
	return nil
}

// activeMemory holds runs active by having their only node wait for a pool with no worker.
func activeMemory(ctx context.Context, m *mesh) error {
	const runs = 10_000
	before, err := m.coordinator.footprint(ctx)
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(callers)
	for i := range runs {
		group.Go(func() error {
			_, err := m.client.Start(groupCtx, client.Request{Graph: "stuck", Thread: fmt.Sprint(i), Input: counter{}})
			return err
		})
	}
	started := group.Wait()
	time.Sleep(time.Second)
	after, err := m.coordinator.footprint(ctx)
	grown := after.Memory.HeapAlloc + after.Memory.StackInuse - before.Memory.HeapAlloc - before.Memory.StackInuse
	report("KiB of a coordinator's heap and stacks for an active run", fmt.Sprintf("%.1f", float64(grown)/runs/1024))
	return errors.Join(started, err)
}

func startUp(ctx context.Context, m *mesh) error {
	for _, kind := range []string{"coordinator", "dev"} {
		samples, err := timed(9, func() error {
			if kind == "coordinator" {
				_, err := m.addCoordinator()
				return err
			}
			data, err := os.MkdirTemp(m.dir, "dev")
			if err == nil {
				_, err = m.startService("dev", "--data", filepath.Join(data, "new"))
			}
			return err
		})
		if err != nil {
			return err
		}
		_, text := spread(samples, "%.0f")
		report("ms until `stepmesh "+kind+"` is ready", text)
	}
	return ctx.Err()
}
