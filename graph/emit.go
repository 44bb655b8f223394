package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Emit sends a value to the run's `custom` stream.
func Emit(ctx context.Context, v any) error {
	x, err := current(ctx)
	if err != nil {
		return err
	}
	return x.emit(ctx, pb.StreamMode_STREAM_MODE_CUSTOM, v)
}

// EmitToken sends part of a message to the run's `messages` stream. Give every chunk the ID of
// the finished message: the stream carries the other new messages that a node writes whole.
func EmitToken(ctx context.Context, chunk Message) error {
	x, err := current(ctx)
	if err != nil {
		return err
	}
	x.mu.Lock()
	if x.streamed == nil {
		x.streamed = map[string]bool{}
	}
	x.streamed[chunk.ID] = true
	x.mu.Unlock()
	if chunk.Role == "" {
		chunk.Role = "assistant"
	}
	return x.emitMessage(ctx, chunk)
}

func (x *execution) emitMessage(ctx context.Context, message any) error {
	metadata := map[string]any{"langgraph_node": x.task.GetNode(), "langgraph_step": x.task.GetStep()}
	return x.emit(ctx, pb.StreamMode_STREAM_MODE_MESSAGES, []any{message, metadata})
}

func (x *execution) emit(ctx context.Context, mode pb.StreamMode, v any) error {
	if !slices.Contains(x.task.GetStreamModes(), mode) {
		x.task.Host.Progress()
		return context.Cause(ctx)
	}
	data, err := jsontext.Marshal(v)
	if err != nil {
		return Permanent(fmt.Errorf("an event cannot be encoded: %w", err))
	}
	return x.task.Host.Emit(ctx, mode, data)
}

// emitWrittenMessages streams the new messages in writes whose tokens were not streamed.
func (x *execution) emitWrittenMessages(ctx context.Context, writes []*pb.Write) error {
	if !slices.Contains(x.task.GetStreamModes(), pb.StreamMode_STREAM_MODE_MESSAGES) || x.streamed[""] {
		return nil
	}
	for _, w := range reduce.Writes(x.task.GetNode(), x.task.ID, writes) {
		if x.graph.spec.Channels[w.Channel].GetReducer() != pb.Reducer_REDUCER_MESSAGES {
			continue
		}
		for _, text := range reduce.NewMessages(x.values[w.Channel], w) {
			if x.streamed[gjson.GetBytes(text, "id").Str] {
				continue
			}
			if err := x.emitMessage(ctx, json.RawMessage(text)); err != nil {
				return err
			}
		}
	}
	return nil
}
