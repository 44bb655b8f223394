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
	Follow  graphsFollowCommand  `cmd:"" help:"Undo repoint and retire, so that new input runs on the newest version that has workers."`
	Retire  graphsRetireCommand  `cmd:"" help:"Make a version's threads move to the current one when they next run."`
	Threads graphsThreadsCommand `cmd:"" help:"List the threads that are on a version."`
}

type graphsListCommand struct{}

func (*graphsListCommand) Run(ctx context.Context, s *session) error {
	graphs, err := s.mesh.Graphs(ctx)
	if err == nil && len(graphs) == 0 {
		s.note("There are no graphs in %s. A worker registers its graphs when it starts.", s.namespaceInWords())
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
				if g.GetPinned() {
					status = "current (chosen)"
				}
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

type graphsFollowCommand struct {
	Graph string `arg:"" help:"The graph's name."`
}

func (c *graphsFollowCommand) Run(ctx context.Context, s *session) error {
	const noChoice = ""
	g, err := s.mesh.SetCurrentVersion(ctx, c.Graph, noChoice)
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
	threads := s.mesh.Threads(ctx, client.ThreadFilter{Graph: c.Graph, Version: c.Version})
	return threadListing.print(s, threads, c.Limit)
}
