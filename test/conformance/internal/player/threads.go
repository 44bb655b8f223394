package player

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

func (p *Player) getState(ctx context.Context, call script.Call, seen canon.Object) error {
	checkpoint, err := p.checkpoint(ctx, call, call.Checkpoint)
	if err != nil {
		return err
	}
	return p.stateAt(ctx, call, checkpoint, seen)
}

func (p *Player) stateAt(ctx context.Context, call script.Call, checkpoint *pb.CheckpointRef, seen canon.Object) error {
	state, err := p.client.State(ctx, p.thread(call), client.StateOptions{Checkpoint: checkpoint})
	if err != nil {
		return err
	}
	seen["values"], err = decodeState(&p.script.Graph, state.GetValues())
	if err != nil {
		return err
	}
	seen["next"] = sortedNames(state.GetNext())
	seen["step"] = nil
	if state.GetCheckpoint() != nil {
		seen["step"] = canon.Int(state.GetStep())
	}
	asked := state.GetInterrupts()
	if call.Kind == script.GetState && call.Checkpoint != nil {
		asked = lastAsked(state)
	}
	interrupts, err := interruptValues(asked)
	seen["interrupts"] = canon.Unordered(interrupts)
	return err
}

// lastAsked gives what each task asked when it last paused, whether or not that has been answered since.
func lastAsked(state *pb.State) (asked []*pb.Interrupt) {
	for _, task := range state.GetTasks() {
		for _, question := range task.GetQuestions() {
			if question.GetLatest() {
				asked = append(asked, question.GetInterrupt())
			}
		}
	}
	return asked
}

func (p *Player) updateState(ctx context.Context, call script.Call, seen canon.Object) error {
	checkpoint, err := p.checkpoint(ctx, call, call.Checkpoint)
	if err != nil {
		return err
	}
	edit := client.Edit{Graph: p.name, Values: given(call.Values), AsNode: call.AsNode, Checkpoint: checkpoint}
	p.edited, err = p.client.UpdateState(ctx, p.thread(call), edit)
	if err != nil {
		return err
	}
	return p.stateAt(ctx, call, &pb.CheckpointRef{Ns: p.edited.GetNs()}, seen)
}

func (p *Player) getHistory(ctx context.Context, call script.Call, seen canon.Object) error {
	all, err := p.history(ctx, call, nil, nil)
	if err != nil {
		return err
	}
	indexes := map[string]any{}
	for i, state := range all {
		indexes[state.GetCheckpoint().GetId()] = canon.Int(i)
	}
	before, err := p.checkpoint(ctx, call, call.Before)
	if err != nil {
		return err
	}
	page, err := p.history(ctx, call, before, call.Limit)
	if err != nil {
		return err
	}
	var rows []any
	for _, state := range page {
		values, err := decodeState(&p.script.Graph, state.GetValues())
		if err != nil {
			return err
		}
		rows = append(rows, canon.Object{
			"step":   canon.Int(state.GetStep()),
			"source": state.GetSource(),
			"parent": indexes[state.GetParent().GetId()],
			"next":   sortedNames(state.GetNext()),
			"values": values,
		})
	}
	seen["history"] = rows
	return nil
}

// history lists the newest checkpoints of the call's graph, oldest first. Its bounds may be nil.
func (p *Player) history(
	ctx context.Context,
	call script.Call,
	before *pb.CheckpointRef,
	limit *uint,
) ([]*pb.State, error) {
	ns, err := p.namespace(ctx, call)
	if err != nil {
		return nil, err
	}
	var states []*pb.State
	options := client.HistoryOptions{NS: ns, Before: before.GetId()}
	for state, err := range p.client.History(ctx, p.thread(call), options) {
		if err != nil {
			return nil, err
		}
		if limit != nil && uint(len(states)) == *limit {
			break
		}
		states = append(states, state)
	}
	slices.Reverse(states)
	return states, nil
}

// namespace is that of the graph which a call is about.
func (p *Player) namespace(ctx context.Context, call script.Call) (ns string, err error) {
	for _, node := range call.Inside {
		ns, err = p.newestTaskNS(ctx, call, ns, node)
		if err != nil {
			return "", err
		}
	}
	return ns, nil
}

// newestTaskNS is the namespace of the newest task that a node has had in the graph at ns.
func (p *Player) newestTaskNS(ctx context.Context, call script.Call, ns, node string) (string, error) {
	for state, err := range p.client.History(ctx, p.thread(call), client.HistoryOptions{NS: ns}) {
		if err != nil {
			return "", err
		}
		for _, task := range state.GetTasks() {
			if task.GetNode() == node {
				return task.GetCheckpointNs(), nil
			}
		}
	}
	return "", fmt.Errorf("node %q has had no task", node)
}

// checkpoint resolves a checkpoint index. A nil index stands for the newest, which for the top graph is nil.
func (p *Player) checkpoint(ctx context.Context, call script.Call, index *uint) (*pb.CheckpointRef, error) {
	if call.FromEdit {
		return p.edited, nil
	}
	if index == nil && len(call.Inside) == 0 {
		return nil, nil
	}
	if index == nil {
		ns, err := p.namespace(ctx, call)
		return &pb.CheckpointRef{Ns: ns}, err
	}
	all, err := p.history(ctx, call, nil, nil)
	if err != nil {
		return nil, err
	}
	if *index >= uint(len(all)) {
		return nil, fmt.Errorf("there is no checkpoint %d; the thread has %d", *index, len(all))
	}
	return all[*index].GetCheckpoint(), nil
}
