package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// `make bench` installs these where it can.
const (
	peerPython = ".tools/peers/bin/python"
	peerDBOS   = ".tools/bin/dbos"
	peerChain  = "test/bench/peers/chain.py"
)

func installed(path string) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("%w: %s could not be installed", errMissing, path)
	}
	return nil
}

// figure runs a program that prints one number.
func figure(ctx context.Context, words ...string) (float64, error) {
	text, err := output(ctx, words...)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(text, 64)
}

// langGraph measures latency in one process, and throughput in one for each core.
func langGraph(ctx context.Context, url, work string) (total float64, err error) {
	if err := installed(peerPython); err != nil {
		return 0, err
	}
	if _, err := output(ctx, peerPython, peerChain, url, "setup"); err != nil {
		return 0, fmt.Errorf("%w: its checkpointer cannot be set up: %w", errMissing, err)
	}
	figures := []float64{0}
	if work == "throughput" {
		figures = make([]float64, runtime.NumCPU())
	}
	var group errgroup.Group
	for i := range figures {
		group.Go(func() (err error) {
			figures[i], err = figure(ctx, peerPython, peerChain, url, work)
			return err
		})
	}
	err = group.Wait()
	for _, one := range figures {
		total += one
	}
	return total, err
}

func langGraphOnPostgres(work string) measurement {
	return func(ctx context.Context) (float64, error) {
		return onPostgres(func(url string) (float64, error) { return langGraph(ctx, url, work) })
	}
}

func langGraphOnRedis(work string) meshMeasurement {
	return func(ctx context.Context, m *mesh) (float64, error) {
		m.coordinator.Kill()
		return langGraph(ctx, m.redis.URL, work)
	}
}

func dbosThroughput(ctx context.Context) (float64, error) {
	if err := installed(peerDBOS); err != nil {
		return 0, err
	}
	return onPostgres(func(url string) (float64, error) { return figure(ctx, peerDBOS, url) })
}

// adapterThroughput serves LangGraph's own graph behind a gateway, from one process for each core.
func adapterThroughput(ctx context.Context, m *mesh) (float64, error) {
	if err := installed(peerPython); err != nil {
		return 0, err
	}
	gateway, err := m.startService("nodeworker", "--address", m.coordinator.address)
	if err != nil {
		return 0, err
	}
	python, err := filepath.Abs(peerPython)
	if err != nil {
		return 0, err
	}
	for i := range runtime.NumCPU() {
		worker, err := testenv.Start(testenv.Command{
			Path:      python,
			Args:      []string{"-m", "stepmesh", "serve", peerChain + ":graph"},
			Env:       []string{"STEPMESH_GATEWAY=" + gateway.address},
			LogFile:   filepath.Join(m.dir, fmt.Sprint("python", i, ".log")),
			ReadyText: " serves ",
		})
		if err != nil {
			return 0, err
		}
		m.processes = append(m.processes, &service{Process: worker, name: "python"})
	}
	const adapterCallers = 64
	chain := func(ctx context.Context) error { return m.counted(ctx, "graph", counter{}, chainSteps) }
	return stepRate(ctx, adapterCallers, chain, sleepWhileMeasured)
}
