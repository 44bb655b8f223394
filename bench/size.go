package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// chatStorage records every stream mode, and measures once the replay window has passed.
func chatStorage(ctx context.Context, m *mesh) error {
	const turns = 300
	for _, kind := range [][2]string{
		{"chat-new", "the node returns the new message"},
		{"chat-whole", "the node returns the whole list"},
		{"chat-plain", "the same, with no reducer"},
	} {
		name := kind[0]
		before, _, err := m.storedBytes(ctx)
		for turn := 1; turn <= turns && err == nil; turn++ {
			err = m.chatTurn(ctx, name, turn)
		}
		if err != nil {
			return err
		}
		var after int
		err = testenv.Await(func(ctx context.Context) (err error) {
			var events bool
			if after, events, err = m.storedBytes(ctx); events {
				return errors.New("events are still stored")
			}
			return err
		})
		if err != nil {
			return err
		}
		ratio := float64(after-before) / (2 * turns * messageSize)
		report("bytes stored over text: "+kind[1], fmt.Sprintf("%.2f", ratio), "3", ratio <= 3)
	}
	return nil
}

func (m *mesh) chatTurn(ctx context.Context, name string, turn int) error {
	var input any = chat{Messages: []graph.Message{randomMessage("user")}}
	if name == "chat-plain" {
		input = transcript{Said: randomMessage("user").Content}
	}
	run, err := m.client.Start(ctx, client.Request{Graph: name, Thread: name, Input: input})
	if err != nil {
		return err
	}
	result, err := client.Join[chat](ctx, m.client, name, run.GetId())
	if got := len(result.Output.Messages); err == nil && got != 2*turn {
		err = fmt.Errorf("turn %d ended with %d messages", turn, got)
	}
	return err
}

func pausedThreads(ctx context.Context, m *mesh) error {
	var first footprint
	var firstPage float64
	paused := 0
	for _, total := range []int{1000, 100_000} {
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(256)
		for ; paused < total; paused++ {
			request := client.Request{Graph: "ask", Thread: fmt.Sprint("paused-", paused), Input: counter{}}
			group.Go(func() error {
				result, err := client.Invoke[counter](groupCtx, m.client, request)
				if err == nil && !result.Paused() {
					err = errors.New("a run did not pause")
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		time.Sleep(time.Second)
		size, err := m.coordinator.footprint(ctx)
		if err != nil {
			return err
		}
		samples, err := timed(201, func() error { return m.listPage(ctx) })
		if err != nil {
			return err
		}
		page, text := spread(samples, "%.2f")
		flat, quick := "within 4 MiB and 10", "within 1.5 times"
		if total == 1000 {
			first, firstPage, flat, quick = size, page, "", ""
		}
		report(fmt.Sprintf("%d paused: coordinator heap, goroutines", total), fmt.Sprintf("%.1f MiB, %d", float64(size.Memory.HeapAlloc)/(1<<20), size.Goroutines),
			flat, size.Memory.HeapAlloc <= first.Memory.HeapAlloc+4<<20 && size.Goroutines <= first.Goroutines+10)
		report(fmt.Sprintf("%d paused: ms to list 40", total), text, quick, page <= 1.5*firstPage)
	}
	return nil
}

func (m *mesh) listPage(ctx context.Context) error {
	listed := 0
	for _, err := range m.client.Threads(ctx, client.ThreadFilter{Status: pb.ThreadStatus_THREAD_STATUS_PAUSED}) {
		if listed++; err != nil || listed == 40 {
			return err
		}
	}
	return fmt.Errorf("only %d threads were listed", listed)
}
