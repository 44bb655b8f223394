package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// takeover measures the time from a signal to the first checkpoint after the coordinator has gone.
// It uses many runs, so that some are caught with a ticket out and no worker to speak for it.
func takeover(ctx context.Context, m *mesh) error {
	for _, trial := range []struct {
		name   string
		signal syscall.Signal
		target time.Duration
	}{{"SIGTERM", syscall.SIGTERM, time.Second}, {"SIGKILL", syscall.SIGKILL, 10 * time.Second}} {
		longest, err := m.replaceCoordinator(ctx, trial.signal)
		if err != nil {
			return err
		}
		reportTarget(fmt.Sprintf("seconds until all of 20 runs move after a %s", trial.name),
			fmt.Sprintf("%.2f", longest.Seconds()), trial.target.String(), longest <= trial.target)
	}
	return nil
}

func (m *mesh) replaceCoordinator(ctx context.Context, signal syscall.Signal) (longest time.Duration, err error) {
	const runs = 20
	next, err := m.addCoordinator()
	if err != nil {
		return 0, err
	}
	rpc.Sleep(ctx, 2*time.Second) // for the worker to hear of it
	started := make([]*pb.Run, runs)
	for i := range started {
		request := client.Request{
			Graph:  "ticker",
			Thread: fmt.Sprint(signal, i),
			Input:  counter{},
			Modes:  []client.Mode{client.Custom},
		}
		started[i], err = m.client.Start(ctx, request)
		if err != nil {
			return 0, err
		}
	}
	rpc.Sleep(ctx, 200*time.Millisecond)
	signalled := time.Now()
	if err := errors.Join(m.coordinator.Signal(signal), m.client.Close()); err != nil {
		return 0, err
	}
	<-m.coordinator.Exited()
	gone := time.Now()
	m.coordinator = next
	m.client, err = client.New(client.Config{Address: next.address})
	if err != nil {
		return 0, err
	}
	// Reading state makes no coordinator take a thread up, as cancelling would.
	for _, run := range started {
		for moved := false; !moved; {
			state, err := m.client.State(ctx, run.GetThreadId(), client.StateOptions{})
			if err != nil {
				return 0, err
			}
			moved = state.GetCreatedAt().AsTime().After(gone)
			rpc.Sleep(ctx, 5*time.Millisecond)
		}
	}
	for _, run := range started {
		if _, err := m.client.Cancel(ctx, run.GetThreadId(), run.GetId()); err != nil {
			return 0, err
		}
		var moved time.Time
		for state, err := range m.client.History(ctx, run.GetThreadId(), client.HistoryOptions{}) {
			if err != nil {
				return 0, err
			}
			if !state.GetCreatedAt().AsTime().After(gone) {
				break
			}
			moved = state.GetCreatedAt().AsTime()
		}
		longest = max(longest, moved.Sub(signalled))
	}
	return longest, nil
}
