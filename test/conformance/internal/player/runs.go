package player

import (
	"context"
	"encoding/json"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

func (p *Player) invoke(ctx context.Context, call script.Call, seen canon.Object) error {
	request, err := p.request(ctx, call)
	if err != nil {
		return err
	}
	result, err := client.Invoke[json.RawMessage](ctx, p.client, request)
	if err != nil {
		return err
	}
	seen["values"], err = decodeState(&p.script.Graph, result.Output)
	if err != nil {
		return err
	}
	interrupts, err := interruptValues(result.Run.GetInterrupts())
	seen["interrupts"] = canon.Unordered(interrupts)
	return err
}

func (p *Player) stream(ctx context.Context, call script.Call, seen canon.Object) error {
	request, err := p.request(ctx, call)
	if err != nil {
		return err
	}
	request.Subgraphs = call.Subgraphs
	for _, mode := range call.Modes {
		request.Modes = append(request.Modes, modes[mode])
	}
	var events []any
	var outcome error
	for event, failure := range p.client.Stream(ctx, request) {
		outcome = failure
		if translated, err := translate(&p.script.Graph, event); err != nil {
			return err
		} else if translated != nil {
			events = append(events, translated)
		}
	}
	if !call.Ordered {
		events = sortBetweenSnapshots(events)
	}
	seen["events"] = events
	return outcome
}

func (p *Player) request(ctx context.Context, call script.Call) (request client.Request, err error) {
	request = client.Request{
		Graph: p.name, Thread: p.thread(call), Input: given(call.Input),
		RecursionLimit: call.RecursionLimit, CancelOnDisconnect: true,
		OwnSettings: true, // the cases record LangGraph's rule, by which each call has only its own
	}
	request.Checkpoint, err = p.checkpoint(ctx, call, call.Checkpoint)
	if err != nil || call.Command == nil {
		return request, err
	}
	request.Resume = given(call.Command.Resume)
	request.Update = given(call.Command.Update)
	if call.Command.Goto.Given() {
		request.Goto, err = targets(call.Command.Goto, nil)
		if err != nil {
			return request, err
		}
	}
	if call.Command.ResumeMap != nil {
		request.Answers, err = p.answers(ctx, call)
	}
	return request, err
}

// given keeps an absent argument from becoming an interface that is not nil.
func given(text json.RawMessage) any {
	if text == nil {
		return nil
	}
	return text
}

// answers picks, by id, an answer for each pending interrupt whose value the call lists.
func (p *Player) answers(ctx context.Context, call script.Call) (map[string]any, error) {
	byQuestion := map[string]json.RawMessage{}
	for _, pair := range call.Command.ResumeMap {
		question, err := canon.Decode(pair[0])
		if err != nil {
			return nil, err
		}
		byQuestion[canon.Text(question)] = pair[1]
	}
	state, err := p.client.State(ctx, p.thread(call), client.StateOptions{})
	if err != nil {
		return nil, err
	}
	questions, err := interruptValues(state.GetInterrupts())
	byID := map[string]any{}
	for i, question := range questions {
		if answer := byQuestion[canon.Text(question)]; answer != nil {
			byID[state.GetInterrupts()[i].GetId()] = answer
		}
	}
	return byID, err
}
