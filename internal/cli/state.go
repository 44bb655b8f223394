package cli

import (
	"context"
	"fmt"
	"slices"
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
	// To State, a mistyped thread is an empty one.
	thread, err := s.mesh.Thread(ctx, c.Thread)
	if err != nil {
		return err
	}
	if s.JSON {
		s.out.json(state)
		return nil
	}
	if state.GetCheckpoint() == nil {
		s.note("The thread has no checkpoint yet.")
		s.details(waitingRows(thread))
		return nil
	}
	if c.Checkpoint != "" {
		thread = nil // what it waits for now has no part in an earlier checkpoint
	}
	c.print(s, state, waitingRows(thread))
	if c.at(c.Checkpoint) == nil && len(state.GetInterrupts()) > 0 {
		s.suggestResume(ctx, c.Thread, state.GetInterrupts())
	}
	return nil
}

func (c *stateCommand) print(s *session, state *pb.State, waiting [][]string) {
	rows := [][]string{
		{"subgraph", state.GetCheckpoint().GetNs()}, {"graph", state.GetGraph()}, {"version", state.GetVersion()},
		{"checkpoint", state.GetCheckpoint().GetId()}, {"step", strconv.FormatInt(state.GetStep(), 10)},
		{"saved", when(state.GetCreatedAt())}, {"next", countRepeats(state.GetNext())},
		{"stamp", state.GetStamp()}, {"edited by", describeDecider(state.GetDecider())},
	}
	for _, task := range state.GetTasks() {
		rows = append(rows, []string{"task", describeTask(task)})
	}
	s.details(slices.Concat(rows, interruptRows(state.GetInterrupts()), waiting))
	s.out.value(state.GetValues())
	if c.Tasks {
		s.printTasks(state)
	}
	for _, task := range state.GetTasks() {
		if inner := task.GetState(); inner.GetCheckpoint() != nil {
			s.out.line("")
			c.print(s, inner, nil)
		}
	}
}

func interruptRows(interrupts []*pb.Interrupt) (rows [][]string) {
	for _, interrupt := range interrupts {
		rows = append(rows, []string{"interrupt", interrupt.GetId() + "  " + describeQuestion(interrupt)})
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
