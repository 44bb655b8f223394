package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// byteParts measure sizes, which do not depend on the machine's speed, so each runs once.
var byteParts = []struct {
	name string
	run  func(context.Context, *mesh) error
}{
	{"bytes-storage", streamedStorage},
	{"bytes-image", bytesAfterImage},
	{"bytes-sends", bytesForSharedSends},
}

func agentBytes(ctx context.Context) error {
	for _, part := range byteParts {
		if !chosen(part.name) {
			continue
		}
		err := withProject("shapes.json", func(m *mesh) error { return part.run(ctx, m) })
		if errors.Is(err, errMissing) {
			report(part.name, err.Error())
		} else if err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

// streamedStorage measures Redis straight after a chat, while the chat's events can still be replayed.
func streamedStorage(ctx context.Context, m *mesh) error {
	const turns = 20
	before, _, err := m.storedBytes(ctx)
	if err != nil {
		return err
	}
	chat, err := newConversation(ctx, m.coordinator.http, instantAgent)
	if err != nil {
		return err
	}
	text := 0
	for range turns {
		turn, err := chat.turn(ctx)
		if err != nil {
			return err
		}
		text += turn.text
	}
	time.Sleep(afterwards)
	after, _, err := m.storedBytes(ctx)
	if err != nil {
		return err
	}
	report("bytes in Redis for 20 turns; bytes of their text", fmt.Sprint(after-before, "; ", text))
	ratio("streamed_storage_vs_text", float64(after-before)/float64(text), atMost, 8)
	return nil
}

// sentToRedis counts the bytes that Redis receives while work runs.
func (m *mesh) sentToRedis(ctx context.Context, work func() error) (float64, error) {
	const received = "total_net_input_bytes"
	time.Sleep(afterwards)
	before := m.redisCounter(ctx, received)
	err := work()
	time.Sleep(afterwards)
	return m.redisCounter(ctx, received) - before, err
}

// reportBytes reports a size against its target. A run that failed has missed it.
func reportBytes(g goal, size float64, failure error) {
	ratios[g.key+"_target"] = &g.most
	target := fmt.Sprintf("%s %.0f", atMost, g.most)
	met := failure == nil && size <= g.most
	if failure != nil {
		ratios[g.key] = nil
		reportTarget(g.key, "failed", target, met)
		fmt.Printf("    %.400v\n", failure)
		return
	}
	ratios[g.key] = &size
	reportTarget(g.key, fmt.Sprintf("%.0f", size), target, met)
}

func bytesAfterImage(ctx context.Context, m *mesh) error {
	const most = 150_000
	var worst float64
	var failures error
	for _, shape := range []imageShape{
		{graph: instantAgent},
		{graph: "as_node", nested: true},
		{graph: "in_node", nested: true},
		{graph: "own_reducer"},
	} {
		sent, err := shape.sentAfterImage(ctx, m)
		reportBytes(goal{"bytes_after_image_" + shape.graph, most}, sent, err)
		worst = max(worst, sent)
		failures = errors.Join(failures, err)
	}
	reportBytes(goal{"bytes_after_image", most}, worst, failures)
	return ctx.Err()
}

// imageShape is a graph of peers/agent/shapes.json that holds a chat.
type imageShape struct {
	graph  string
	nested bool
}

// sentAfterImage gives the larger count of the two turns that follow the one that brings the image.
func (s imageShape) sentAfterImage(ctx context.Context, m *mesh) (float64, error) {
	const imageSize = 5_000_000
	chat, err := newConversation(ctx, m.coordinator.http, s.graph)
	if err != nil {
		return 0, err
	}
	chat.nested = s.nested
	image := map[string]any{
		"type":      "image_url",
		"image_url": map[string]string{"url": "data:image/png;base64," + randomText(imageSize)},
	}
	if _, err := chat.turn(ctx, inputMessage{Role: "user", Content: []any{image}}); err != nil {
		return 0, err
	}
	var worst float64
	for range 2 {
		sent, err := m.sentToRedis(ctx, func() error {
			_, err := chat.turn(ctx)
			return err
		})
		if err != nil {
			return 0, err
		}
		worst = max(worst, sent)
	}
	return worst, nil
}

func bytesForSharedSends(ctx context.Context, m *mesh) error {
	const sends, documentSize = 300, 200_000
	chat, err := newConversation(ctx, m.coordinator.http, "shared_sends")
	if err != nil {
		return err
	}
	request := map[string]any{
		"assistant_id": chat.graph,
		"input":        map[string]any{"document": randomText(documentSize), "readers": sends},
	}
	sent, err := m.sentToRedis(ctx, func() error {
		var result struct {
			Read    int `json:"read"`
			Failure any `json:"__error__"`
		}
		if err := postAndDecode(ctx, chat.url+"/runs/wait", request, &result); err != nil {
			return err
		}
		if result.Failure != nil {
			return fmt.Errorf("the run failed: %v", result.Failure)
		}
		if result.Read != sends*documentSize {
			return fmt.Errorf("the Sends read %d bytes, not %d", result.Read, sends*documentSize)
		}
		return nil
	})
	reportBytes(goal{"bytes_for_shared_sends", 3_000_000}, sent, err)
	return ctx.Err()
}
