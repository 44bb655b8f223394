package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// longChat times a chat whose client streams each reply, and one whose client takes the whole
// conversation as each turn's output.
func longChat(ctx context.Context, m *mesh) error {
	const turns = 1000
	for _, kind := range []struct {
		name, what string
		turn       func(context.Context, string, int) error
	}{
		{"chat-streamed", "streaming the reply", m.streamTurn},
		{"chat-new", "taking all messages", m.chatTurn},
	} {
		var samples []float64
		stored, err := m.storedOverText(ctx, turns, func(turn int) error {
			once, err := timed(1, func() error { return kind.turn(ctx, kind.name, turn) })
			samples = append(samples, once...)
			return err
		})
		if err != nil {
			return err
		}
		early, earlyText := spread(samples[80:120], "%.2f")
		late, lateText := spread(samples[turns-40:], "%.2f")
		report("ms near turn 100, "+kind.what, earlyText)
		report("ms near turn 1,000", lateText)
		if kind.name == "chat-streamed" {
			ratio("chat_growth", late/early, atMost, 2)
			ratio("storage_vs_text", stored, atMost, 3)
		}
	}
	for _, kind := range []struct{ name, what string }{
		{"chat-whole", "the node returns the whole list"},
		{"chat-plain", "the same, with no reducer"},
	} {
		stored, err := m.storedOverText(ctx, 300, func(turn int) error { return m.chatTurn(ctx, kind.name, turn) })
		if err != nil {
			return err
		}
		reportTarget("bytes stored over text: "+kind.what, fmt.Sprintf("%.2f", stored), "at most 3", stored <= 3)
	}
	return nil
}

// storedOverText plays a chat, and measures Redis once the replay window has passed.
func (m *mesh) storedOverText(ctx context.Context, turns int, play func(turn int) error) (float64, error) {
	before, _, err := m.storedBytes(ctx)
	for turn := 1; turn <= turns && err == nil; turn++ {
		err = play(turn)
	}
	if err != nil {
		return 0, err
	}
	var after int
	err = testenv.Await(func(ctx context.Context) (err error) {
		var events bool
		after, events, err = m.storedBytes(ctx)
		if events {
			return errors.New("events are still stored")
		}
		return err
	})
	return float64(after-before) / float64(2*turns*messageSize), err
}

func (m *mesh) streamTurn(ctx context.Context, name string, turn int) error {
	return m.streamTurnOn(ctx, name, name, turn)
}

func (m *mesh) streamTurnOn(ctx context.Context, name, thread string, turn int) error {
	var reply, output chat
	request := client.Request{
		Graph:  name,
		Thread: thread,
		Input:  chat{Messages: []graph.Message{randomMessage("user")}},
		Modes:  []client.Mode{client.Updates},
	}
	for event, err := range m.client.Stream(ctx, request) {
		if event.GetKind() == pb.EventKind_EVENT_KIND_DATA {
			reply, err = client.Decode[chat](event.GetData())
		} else if event.GetKind() == pb.EventKind_EVENT_KIND_END {
			output, err = client.Decode[chat](event.GetData())
		}
		if err != nil {
			return err
		}
	}
	if len(reply.Messages) != 1 || len(reply.Messages[0].Content) != messageSize ||
		output.Read != (2*turn-1)*messageSize {
		return fmt.Errorf("turn %d gave %d messages, after reading %d bytes", turn, len(reply.Messages), output.Read)
	}
	return nil
}

// chatTurn records every stream mode.
func (m *mesh) chatTurn(ctx context.Context, name string, turn int) error {
	var input any = chat{Messages: []graph.Message{randomMessage("user")}}
	if name == "chat-plain" {
		input = transcript{Said: randomMessage("user").Content}
	}
	run, err := m.client.Start(ctx, client.Request{Graph: name, Thread: name, Input: input})
	if err != nil {
		return err
	}
	result, err := client.Join[chat](ctx, m.client, name, run.GetId())
	if got := len(result.Output.Messages); err == nil && got != 2*turn {
		err = fmt.Errorf("turn %d ended with %d messages", turn, got)
	}
	return err
}
