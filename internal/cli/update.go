package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// editArgs follow the arguments that say where the edit applies.
type editArgs struct {
	Values string `arg:"" optional:"" help:"An object of writes, which go through the reducers: JSON, @FILE or -."`
	AsNode string `placeholder:"NODE" help:"The node whose edges then fire. Default the one that ran last."`
	subgraphFlag
}

func (a editArgs) given() bool { return a.Values != "" || a.AsNode != "" }

func (a editArgs) edit(s *session, checkpoint string) (client.Edit, error) {
	values, err := s.readJSON("the update", a.Values)
	return client.Edit{Values: optional(values), AsNode: a.AsNode, Checkpoint: a.at(checkpoint)}, err
}

type updateCommand struct {
	Thread string `arg:"" help:"The thread's id."`
	editArgs
	Checkpoint string `placeholder:"ID" help:"Edit this checkpoint, on a new branch. Default the newest."`
	Graph      string `placeholder:"NAME" help:"The graph, for a thread that has not run."`
}

func (c *updateCommand) Run(ctx context.Context, s *session) error {
	if !c.given() {
		return usagef("give the values to write, or --as-node, or both")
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
