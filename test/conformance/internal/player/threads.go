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
	interrupts, err := interruptValues(state.GetInterrupts())
	seen["interrupts"] = canon.Unordered(interrupts)
	return err
}

func (p *Player) updateState(ctx context.Context, call script.Call, seen canon.Object) error {
	checkpoint, err := p.checkpoint(ctx, call, call.Checkpoint)
	if err != nil {
		return err
	}
	edit := client.Edit{Graph: p.name, Values: given(call.Values), AsNode: call.AsNode, Checkpoint: checkpoint}
	if _, err := p.client.UpdateState(ctx, p.thread(call), edit); err != nil {
		return err
	}
	return p.getState(ctx, script.Call{Thread: call.Thread}, seen)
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

// history lists the newest checkpoints of the call's thread, oldest first. Its bounds may be nil.
func (p *Player) history(
	ctx context.Context,
	call script.Call,
	before *pb.CheckpointRef,
	limit *uint,
) ([]*pb.State, error) {
	var states []*pb.State
	for state, err := range p.client.History(ctx, p.thread(call), client.HistoryOptions{Before: before.GetId()}) {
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

// checkpoint resolves a checkpoint index. A nil index gives nil.
func (p *Player) checkpoint(ctx context.Context, call script.Call, index *uint) (*pb.CheckpointRef, error) {
	if index == nil {
		return nil, nil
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
