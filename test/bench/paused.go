package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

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
		sizeLabel := fmt.Sprintf("%d paused: coordinator heap, goroutines", total)
		sizeText := fmt.Sprintf("%.1f MiB, %d", float64(size.Memory.HeapAlloc)/(1<<20), size.Goroutines)
		pageLabel := fmt.Sprintf("%d paused: ms to list 40", total)
		if total == 1000 {
			first = size
			firstPage = page
			report(sizeLabel, sizeText)
			report(pageLabel, text)
			continue
		}
		flat := size.Memory.HeapAlloc <= first.Memory.HeapAlloc+4<<20 && size.Goroutines <= first.Goroutines+10
		reportTarget(sizeLabel, sizeText, "within 4 MiB and 10", flat)
		reportTarget(pageLabel, text, "within 1.5 times", page <= 1.5*firstPage)
	}
	return nil
}

func (m *mesh) listPage(ctx context.Context) error {
	listed := 0
	for _, err := range m.client.Threads(ctx, client.ThreadFilter{Status: pb.ThreadStatus_THREAD_STATUS_PAUSED}) {
		listed++
		if err != nil || listed == 40 {
			return err
		}
	}
	return fmt.Errorf("only %d threads were listed", listed)
}
