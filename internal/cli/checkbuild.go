package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/process/buildcheck"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type checkBuildCommand struct {
	Command  []string      `arg:"" passthrough:"" blank:"" help:"Starts a worker of the new build. It connects to a mesh of the check's own, which it finds in STEPMESH_ADDRESS."`
	Timeout  time.Duration `default:"2m" placeholder:"TIME" help:"How long the worker may take to start, and one thread to be checked. Default ${default}."`
	MaxBytes int           `default:"33554432" placeholder:"N" help:"The coordinators' --max-bytes, if you have raised it."`
}

func (c *checkBuildCommand) Run(ctx context.Context, s *session) error {
	words := afterDashes(c.Command)
	if len(words) == 0 {
		return usagef("give the command that starts a worker, as in: %s check-build -- ./worker", s.program)
	}
	dir, err := os.MkdirTemp("", "stepmesh-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	mesh, err := devmesh.Start(devmesh.Config{
		DataDir:     dir,
		Store:       checkpointsvc.Config{NoSync: true},
		Coordinator: coordinator.Config{MaxBytes: c.MaxBytes},
		Logger:      slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer mesh.Stop() //nolint:errcheck // its data is deleted next
	trial, err := client.New(client.Config{Address: mesh.LocalAddress, Namespace: s.Namespace, Keys: mesh.Keys})
	if err != nil {
		return err
	}
	defer trial.Close()

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	worker := workerCommand(ctx, words, mesh.Address, s.notes.w)
	worker.Env = append(worker.Env, "STEPMESH_NAMESPACE="+s.Namespace)
	if err := worker.Start(); err != nil {
		return usagef("%v", err)
	}
	running.Go(func() {
		_ = worker.Wait() // its state says more
		stop(fmt.Errorf("the worker ended (%v) during the check", worker.ProcessState))
	})
	err = c.check(ctx, s, trial)
	return cmp.Or(context.Cause(ctx), err)
}

// servedGraphs waits for the worker, which registers all its graphs before it connects.
func (c *checkBuildCommand) servedGraphs(ctx context.Context, trial *client.Client) ([]*pb.Graph, error) {
	const lookEvery = 100 * time.Millisecond
	waiting, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	isServed := func(g *pb.Graph) bool { return g.GetVersions()[0].GetWorkers() > 0 }
	for rpc.Sleep(waiting, lookEvery) {
		graphs, err := trial.Graphs(ctx)
		if err != nil || slices.ContainsFunc(graphs, isServed) {
			return graphs, err
		}
	}
	return nil, fmt.Errorf("the worker has served no graph within %s; it must connect to STEPMESH_ADDRESS", c.Timeout)
}

func (c *checkBuildCommand) check(ctx context.Context, s *session, trial *client.Client) error {
	graphs, err := c.servedGraphs(ctx, trial)
	if err != nil {
		return err
	}
	counts := map[buildcheck.Verdict]int{buildcheck.Fits: 0, buildcheck.Breaks: 0, buildcheck.Busy: 0}
	check := buildcheck.Check{Stored: s.mesh, Trial: trial, Timeout: c.Timeout, Report: func(o buildcheck.Outcome) {
		counts[o.Verdict]++
		if o.Verdict != buildcheck.Fits {
			s.confirm(o, "%s  thread %q of graph %q: %s", o.Verdict, o.Thread, o.Graph, o.Reason)
		}
	}}
	for _, g := range graphs {
		if err := check.Graph(ctx, g.GetName(), g.GetCurrentVersion()); err != nil {
			return err
		}
	}
	if err := noteOtherGraphs(ctx, s, graphs); err != nil {
		return err
	}
	s.confirm(counts, "%d fit, %d would break, %d were busy",
		counts[buildcheck.Fits], counts[buildcheck.Breaks], counts[buildcheck.Busy])
	if counts[buildcheck.Breaks] > 0 {
		return exitFailed
	}
	return nil
}

// noteOtherGraphs says what was not checked, since a wrong namespace or a renamed graph would pass in silence.
func noteOtherGraphs(ctx context.Context, s *session, served []*pb.Graph) error {
	stored, err := s.mesh.Graphs(ctx)
	if err != nil {
		return err
	}
	for _, name := range namesNotIn(served, stored) {
		s.notes.line("Graph %q is new to the namespace, so it has no threads to check.", name)
	}
	for _, name := range namesNotIn(stored, served) {
		s.notes.line("The build does not serve graph %q, so its threads were not checked.", name)
	}
	return nil
}

func namesNotIn(graphs, others []*pb.Graph) (names []string) {
	for _, g := range graphs {
		if !slices.ContainsFunc(others, func(other *pb.Graph) bool { return other.GetName() == g.GetName() }) {
			names = append(names, g.GetName())
		}
	}
	return names
}
