package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type historyCommand struct {
	Thread string `arg:"" help:"The thread's id."`
	Before string `placeholder:"ID" help:"List only checkpoints older than this one."`
	Values bool   `help:"Show each checkpoint's values."`
	tasksFlag
	subgraphFlag
	limitFlag
}

func (c *historyCommand) Run(ctx context.Context, s *session) error {
	if _, err := s.mesh.Thread(ctx, c.Thread); err != nil {
		return err
	}
	header := []string{"CHECKPOINT", "PARENT", "STEP", "SOURCE", "SAVED", "NEXT"}
	if c.Values {
		header = append(header, "VALUES")
	}
	list := listing[*pb.State]{noun: "checkpoints", header: header, row: c.row}
	if c.Tasks {
		list.below = s.printTasks
	}
	states := s.mesh.History(ctx, c.Thread, client.HistoryOptions{NS: c.Subgraph, Before: c.Before})
	return list.print(s, states, c.Limit)
}

func (c *historyCommand) row(state *pb.State) []string {
	next := []string{countRepeats(state.GetNext())}
	for _, task := range state.GetTasks() {
		if task.GetCheckpointNs() != "" {
			next = append(next, "(subgraph "+task.GetCheckpointNs()+")")
		}
	}
	row := []string{
		state.GetCheckpoint().GetId(),
		state.GetParent().GetId(),
		strconv.FormatInt(state.GetStep(), 10),
		state.GetSource(),
		when(state.GetCreatedAt()),
		strings.Join(next, " "),
	}
	if c.Values {
		row = append(row, string(state.GetValues()))
	}
	return row
}
