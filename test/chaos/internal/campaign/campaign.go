// Package campaign runs a workload on a mesh under faults, and gathers the evidence.
package campaign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/chaos/internal/check"
	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

const (
	seedsPerGraph = 4
	readers       = 16
)

// Config describes a campaign.
type Config struct {
	// Binary is the stepmesh program, and Dir receives logs, data and ledgers.
	Binary, Dir string
	// Released and Postgres are as in mesh.Config.
	Released     string
	Postgres     bool
	Runs, Faults int
	Seed         uint64
	// Concurrency is the most threads that are under way at once.
	Concurrency int
	// Pace is the time from one fault to the next, if the mesh keeps up.
	Pace         time.Duration
	Lease, Grace time.Duration
	// Patience is how long one thread may take.
	Patience time.Duration
}

type campaign struct {
	Config
	mesh     *mesh.Mesh
	out      io.Writer
	evidence check.Evidence
}

// Run carries a campaign out and prints its counts. An error means an anomaly, a process that
// crashed, or a campaign that could not be finished.
func Run(ctx context.Context, config Config, out io.Writer) error {
	m, err := mesh.Start(mesh.Config{
		Binary:   config.Binary,
		Released: config.Released,
		Postgres: config.Postgres,
		Dir:      config.Dir,
		Ledger:   true,
		CoordinatorFlags: []string{
			"--lease",
			config.Lease.String(),
			"--grace",
			config.Grace.String(),
			"--replay-window",
			"24h",
		},
	})
	if err != nil {
		return err
	}
	defer m.Close()
	c := &campaign{Config: config, mesh: m, out: out}
	if err := c.playQuietly(ctx); err != nil {
		return err
	}
	began := time.Now()
	trouble := c.playUnderUpgrade(ctx)
	if trouble == nil {
		trouble = c.playAllUnderFaults(ctx)
	}
	took := time.Since(began)
	c.readAllBack(ctx, c.evidence.Threads)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.evidence.Ledger, err = ledger.Read(config.Dir)
	if err != nil {
		return err
	}
	crashes := m.Crashes()
	verdict := c.judge(took)
	return errors.Join(trouble, crashes, verdict)
}

func scripts() (all []workload.Script) {
	for _, name := range workload.Names {
		for seed := range seedsPerGraph {
			all = append(all, workload.Script{Graph: name, Seed: seed})
		}
	}
	return all
}

func (c *campaign) play(ctx context.Context, thread *check.Thread, style workload.Style) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	thread.Told = workload.Play(ctx, c.mesh.Client, thread.Script, thread.ID, style)
	return thread.Told[len(thread.Told)-1].Err
}

// playQuietly finds what each script gives without faults.
func (c *campaign) playQuietly(ctx context.Context) error {
	var threads []check.Thread
	for _, script := range scripts() {
		threads = append(threads, check.Thread{
			ID:     fmt.Sprintf("quiet-%s-%d", script.Graph, script.Seed),
			Script: script,
		})
	}
	var playing sync.WaitGroup
	for i := range threads {
		playing.Go(func() { _ = c.play(ctx, &threads[i], workload.Stream) }) // the error is in the thread
	}
	playing.Wait()
	c.readAllBack(ctx, threads)
	c.evidence.Quiet = map[workload.Script]check.Thread{}
	for _, thread := range threads {
		last := thread.Told[len(thread.Told)-1]
		if err := errors.Join(last.Err, thread.Stored.Err); err != nil {
			return fmt.Errorf("thread %s failed without any fault: %w", thread.ID, err)
		}
		if status := last.Run.GetStatus(); status != pb.RunStatus_RUN_STATUS_SUCCEEDED {
			return fmt.Errorf("thread %s ended as %v without any fault", thread.ID, status)
		}
		c.evidence.Quiet[thread.Script] = thread
	}
	return nil
}

// deal picks scripts until they come to enough runs.
func (c *campaign) deal() (threads []check.Thread) {
	random := rand.New(rand.NewPCG(c.Seed, 1))
	all := scripts()
	for runs := 0; runs < c.Runs; {
		script := all[random.IntN(len(all))]
		threads = append(threads, check.Thread{ID: fmt.Sprintf("%s-%d", script.Graph, len(threads)), Script: script})
		runs += len(c.evidence.Quiet[script].Told)
	}
	return threads
}

// playUnderFaults spreads the threads evenly between the faults, so that neither runs ahead.
func (c *campaign) playUnderFaults(ctx context.Context) error {
	log, err := os.Create(filepath.Join(c.Dir, "faults.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	injector := faults.NewInjector(c.mesh, log)
	plan := faults.Plan(c.Seed, c.Faults, c.Lease, c.Grace)
	threads := c.deal()
	gap := c.Pace * time.Duration(len(plan)) / time.Duration(len(threads))
	room := make(chan struct{}, c.Concurrency)
	var playing sync.WaitGroup
	var failures atomic.Int64
	started := 0
	inflicted := 0
	// Once as many threads have failed as run at once, more would only add to the wait.
	for ; started < len(threads) && failures.Load() < int64(c.Concurrency); started++ {
		if !rpc.Sleep(ctx, gap) {
			break
		}
		room <- struct{}{}
		thread := &threads[started]
		style := workload.Style(started) % workload.Styles
		playing.Go(func() {
			defer func() { <-room }()
			if err := c.play(ctx, thread, style); err != nil {
				failures.Add(1)
			}
		})
		for inflicted < len(plan) && (inflicted+1)*len(threads) <= (started+1)*(len(plan)+1) {
			injector.Begin(ctx, plan[inflicted])
			inflicted++
			if inflicted%20 == 0 {
				fmt.Fprintf(c.out, "%d of %d faults begun, %d threads failed\n", inflicted, len(plan), failures.Load())
			}
		}
	}
	playing.Wait()
	c.evidence.Threads = append(c.evidence.Threads, threads[:started]...)
	c.evidence.Faults, err = injector.Wait()
	return err
}

// readAllBack gives up on all threads that are left once one has used up its patience.
func (c *campaign) readAllBack(ctx context.Context, threads []check.Thread) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var reading sync.WaitGroup
	for first := range readers {
		reading.Go(func() {
			for i := first; i < len(threads); i += readers {
				impatience := time.AfterFunc(c.Patience, giveUp)
				threads[i].Stored.Err = readBack(ctx, c.mesh.Client, &threads[i])
				impatience.Stop()
			}
		})
	}
	reading.Wait()
}

func (c *campaign) judge(took time.Duration) error {
	const examples = 5
	report := check.Check(c.evidence)
	runs := 0
	events := 0
	for _, thread := range c.evidence.Threads {
		runs += len(thread.Told)
		for _, run := range thread.Told {
			events += len(run.Events)
		}
	}
	fmt.Fprintf(c.out, "%d runs under %d faults in %v, with seed %d\n", runs, c.Faults,
		took.Round(time.Second), c.Seed)
	inPython := 0
	for _, start := range c.evidence.Ledger.Executions {
		if start.Python {
			inPython++
		}
	}
	fmt.Fprintf(c.out,
		"%d events streamed; %d task starts (%d in Python), of which %d were repeats after a fault of their worker\n",
		events, len(c.evidence.Ledger.Executions), inPython, report.Excused)
	fmt.Fprintf(c.out, "%d runs moved to another build when theirs had no sound worker\n", report.Moved)
	c.describeWaiting(report)
	report.Print(c.out, examples)
	if report.Clean() {
		return nil
	}
	all, err := os.Create(filepath.Join(c.Dir, "findings.log"))
	if err == nil {
		report.Print(all, math.MaxInt)
		err = all.Close()
	}
	return errors.Join(errors.New("the mesh broke a promise"), err)
}
