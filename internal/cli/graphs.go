package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type graphsCommand struct {
	List    graphsListCommand    `cmd:"" default:"withargs" help:"List graphs with their versions and workers. This is the default."`
	Repoint graphsRepointCommand `cmd:"" help:"Pick the version that new input runs on."`
	Retire  graphsRetireCommand  `cmd:"" help:"Make a version's threads move to the current one when they next run."`
	Threads graphsThreadsCommand `cmd:"" help:"List the busy, paused and failed threads that still need a version."`
}

type graphsListCommand struct{}

func (*graphsListCommand) Run(ctx context.Context, s *session) error {
	graphs, err := s.mesh.Graphs(ctx)
	if err == nil && len(graphs) == 0 {
		s.note("There are no graphs in namespace %q. A worker registers its graphs when it starts.", s.Namespace)
		return nil
	}
	if err == nil {
		s.printGraphs(graphs...)
	}
	return err
}

func (s *session) printGraphs(graphs ...*pb.Graph) {
	if s.JSON {
		for _, g := range graphs {
			s.out.json(g)
		}
		return
	}
	rows := [][]string{{"GRAPH", "VERSION", "STATUS", "WORKERS", "REGISTERED", "REVISION"}}
	for _, g := range graphs {
		for _, v := range slices.Backward(g.GetVersions()) {
			status := "old"
			if v.GetVersion() == g.GetCurrentVersion() {
				status = "current"
			} else if v.GetRetired() {
				status = "retired"
			}
			rows = append(rows, []string{
				g.GetName(),
				v.GetVersion(),
				status,
				fmt.Sprint(v.GetWorkers()),
				when(v.GetRegisteredAt()),
				v.GetRevision(),
			})
		}
	}
	s.out.table(rows)
}

type versionArgs struct {
	Graph   string `arg:"" help:"The graph's name."`
	Version string `arg:"" help:"One of its versions."`
}

type graphsRepointCommand struct{ versionArgs }

func (c *graphsRepointCommand) Run(ctx context.Context, s *session) error {
	g, err := s.mesh.SetCurrentVersion(ctx, c.Graph, c.Version)
	if err == nil {
		s.printGraphs(g)
	}
	return err
}

type graphsRetireCommand struct{ versionArgs }

func (c *graphsRetireCommand) Run(ctx context.Context, s *session) error {
	g, err := s.mesh.RetireVersion(ctx, c.Graph, c.Version)
	if err == nil {
		s.printGraphs(g)
	}
	return err
}

type graphsThreadsCommand struct {
	versionArgs
	limitFlag
}

func (c *graphsThreadsCommand) Run(ctx context.Context, s *session) error {
	// A mistyped version must not look like one that nothing needs.
	if _, err := s.mesh.Spec(ctx, c.Graph, c.Version); err != nil {
		return err
	}
	unfinished := []pb.ThreadStatus{
		pb.ThreadStatus_THREAD_STATUS_BUSY,
		pb.ThreadStatus_THREAD_STATUS_PAUSED,
		pb.ThreadStatus_THREAD_STATUS_FAILED,
	}
	threads := func(yield func(*pb.Thread, error) bool) {
		for _, status := range unfinished {
			filter := client.ThreadFilter{Status: status, Graph: c.Graph, Version: c.Version}
			for thread, err := range s.mesh.Threads(ctx, filter) {
				if !yield(thread, err) {
					return
				}
			}
		}
	}
	return threadListing.print(s, threads, c.Limit)
}
