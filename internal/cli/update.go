package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type updateCommand struct {
	Thread string `arg:"" help:"The thread's id."`
	editArgs
	Checkpoint string `placeholder:"ID" help:"Edit this checkpoint, on a new branch. Default the newest."`
	Graph      string `placeholder:"NAME" help:"The graph, for a thread that has not run."`
}

func (c *updateCommand) Run(ctx context.Context, s *session) error {
	if !c.given() {
		return usagef("give the values to write, --as-node, --goto or --send")
	}
	edit, err := c.edit(s, c.Checkpoint)
	if err != nil {
		return err
	}
	edit.Graph = c.Graph
	if c.Graph == "" {
		if _, err := s.mesh.Thread(ctx, c.Thread); client.Code(err) == fault.NotFound {
			return notFoundf("%v; to create it, give --graph", err)
		}
	}
	saved, err := s.mesh.UpdateState(ctx, c.Thread, edit)
	if err != nil {
		return err
	}
	s.confirm(&pb.UpdateStateResponse{Checkpoint: saved}, "Saved checkpoint %s.", saved.GetId())
	if c.Checkpoint != "" && c.Subgraph != "" {
		s.suggest("Run from it with:",
			s.command("fork", []string{c.Thread, saved.GetId()}, "--subgraph="+saved.GetNs()))
	} else {
		s.suggest("Continue the thread with:", s.command("resume", []string{c.Thread}))
	}
	return nil
}
