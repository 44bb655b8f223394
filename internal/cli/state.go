package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type subgraphFlag struct {
	Subgraph string `placeholder:"NS" help:"Work inside this subgraph or called graph, as named by state or history."`
}

// at refers to a checkpoint, or to the newest if id is empty.
func (f subgraphFlag) at(id string) *pb.CheckpointRef {
	if f.Subgraph == "" && id == "" {
		return nil
	}
	return &pb.CheckpointRef{Ns: f.Subgraph, Id: id}
}

type stateCommand struct {
	Thread     string `arg:"" help:"The thread's id."`
	Checkpoint string `placeholder:"ID" help:"Show this checkpoint. Default the newest."`
	subgraphFlag
	Subgraphs bool `help:"Include the state of pending subgraphs."`
	tasksFlag
}

func (c *stateCommand) Run(ctx context.Context, s *session) error {
	options := client.StateOptions{Checkpoint: c.at(c.Checkpoint), Subgraphs: c.Subgraphs}
	state, err := s.mesh.State(ctx, c.Thread, options)
	if err != nil {
		return err
	}
	if state.GetCheckpoint() == nil {
		// To the API, a mistyped thread is an empty one.
		if _, err := s.mesh.Thread(ctx, c.Thread); err != nil {
			return err
		}
	}
	if s.JSON {
		s.out.json(state)
		return nil
	}
	if state.GetCheckpoint() == nil {
		s.note("The thread has no checkpoint yet.")
		return nil
	}
	c.print(s, state)
	if c.at(c.Checkpoint) == nil && len(state.GetInterrupts()) > 0 {
		s.suggestResume(c.Thread, state.GetInterrupts())
	}
	return nil
}

func (c *stateCommand) print(s *session, state *pb.State) {
	rows := [][]string{
		{"subgraph", state.GetCheckpoint().GetNs()}, {"graph", state.GetGraph()}, {"version", state.GetVersion()},
		{"checkpoint", state.GetCheckpoint().GetId()}, {"step", strconv.FormatInt(state.GetStep(), 10)},
		{"saved", when(state.GetCreatedAt())}, {"next", countRepeats(state.GetNext())},
	}
	for _, task := range state.GetTasks() {
		rows = append(rows, []string{"task", describeTask(task)})
	}
	s.details(append(rows, interruptRows(state.GetInterrupts())...))
	s.out.value(state.GetValues())
	if c.Tasks {
		s.printTasks(state)
	}
	for _, task := range state.GetTasks() {
		if inner := task.GetState(); inner.GetCheckpoint() != nil {
			s.out.line("")
			c.print(s, inner)
		}
	}
}

func interruptRows(interrupts []*pb.Interrupt) (rows [][]string) {
	for _, interrupt := range interrupts {
		rows = append(rows, []string{
			"interrupt",
			fmt.Sprintf("%s  %s asks %s", interrupt.GetId(), interrupt.GetNode(), interrupt.GetValue()),
		})
	}
	return rows
}

// countRepeats lists nodes, with a fan-out as "node ×3".
func countRepeats(nodes []string) string {
	counts := map[string]int{}
	var distinct []string
	for _, node := range nodes {
		counts[node]++
		if counts[node] == 1 {
			distinct = append(distinct, node)
		}
	}
	for i, node := range distinct {
		if counts[node] > 1 {
			distinct[i] = fmt.Sprintf("%s ×%d", node, counts[node])
		}
	}
	return strings.Join(distinct, ", ")
}
