package httpapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// liveMessage is a message that has started and not finished. Its text and reasoning are sent as
// they come, and its tool calls once they are whole.
type liveMessage struct {
	id    string
	from  source
	draft langchain.Draft
	// blocks counts those that have finished.
	blocks int
	// open is the type of the block that is being added to, if there is one.
	open string
	text strings.Builder
}

// about sends one of a message's events. Clients tell messages apart by one key or the other.
func (n *narrator) about(m *liveMessage, event string, data fields) {
	data["event"] = event
	data["message_id"] = m.id
	data["run_id"] = m.id
	n.send("messages", m.from, data)
}

func (n *narrator) chunk(event *pb.Event) {
	text, metadata := n.message(event)
	chunk := gjson.ParseBytes(text)
	taskID := event.GetTaskId()
	kind := chunk.Get("type").Str
	id := cmp.Or(chunk.Get("id").Str, taskID)
	if kind == "" || kind == "remove" {
		return
	}
	place := slices.IndexFunc(n.messages[taskID], func(m *liveMessage) bool { return m.id == id })
	if place < 0 {
		if !strings.HasSuffix(kind, "Chunk") {
			n.finishMessages(taskID) // only LangChain says when a message is over
		}
		m := &liveMessage{id: id, from: source{event.GetPath(), metadata.Text("langgraph_node")}}
		start := fields{"id": id, "role": strings.ToLower(strings.TrimSuffix(kind, "MessageChunk"))}
		if call := chunk.Get("tool_call_id").Str; call != "" {
			start["tool_call_id"] = call
		}
		n.about(m, "message-start", start)
		place = len(n.messages[taskID])
		n.messages[taskID] = append(n.messages[taskID], m)
	}
	m := n.messages[taskID][place]
	m.draft.Add(text)
	for _, block := range chunk.Get("content").Array() {
		n.addContent(m, block)
	}
	if !n.dialect.MayBeChunk(kind) || chunk.Get("chunk_position").Str == "last" {
		n.finishMessage(m)
		n.messages[taskID] = slices.Delete(n.messages[taskID], place, place+1)
	}
}

func (n *narrator) addContent(m *liveMessage, block gjson.Result) {
	kind := block.Get("type").Str
	switch {
	case block.Type == gjson.String:
		n.addText(m, "text", block.Str)
	case kind == "text":
		n.addText(m, kind, block.Get("text").Str)
	case kind == "reasoning" || kind == "thinking":
		n.addText(m, "reasoning", block.Get(kind).Str)
	case slices.Contains([]string{"image", "image_url", "audio", "video", "file"}, kind):
		n.wholeBlock(m, raw(block.Raw))
	}
}

func (n *narrator) addText(m *liveMessage, kind, text string) {
	if text == "" {
		return
	}
	if m.open != kind {
		n.finishBlock(m)
		m.open = kind
		n.about(m, "content-block-start", fields{"index": m.blocks, "content": fields{"type": kind, kind: ""}})
	}
	m.text.WriteString(text)
	n.about(m, "content-block-delta", fields{"index": m.blocks, "delta": fields{"type": kind + "-delta", kind: text}})
}

func (n *narrator) finishBlock(m *liveMessage) {
	if m.open != "" {
		content := fields{"type": m.open, m.open: m.text.String()}
		n.about(m, "content-block-finish", fields{"index": m.blocks, "content": content})
		m.open = ""
		m.blocks++
		m.text.Reset()
	}
}

func (n *narrator) wholeBlock(m *liveMessage, content raw) {
	n.finishBlock(m)
	n.about(m, "content-block-start", fields{"index": m.blocks, "content": content})
	n.about(m, "content-block-finish", fields{"index": m.blocks, "content": content})
	m.blocks++
}

func (n *narrator) finishMessage(m *liveMessage) {
	n.finishBlock(m)
	whole := gjson.ParseBytes(m.draft.Message())
	finish := fields{}
	for _, call := range whole.Get("tool_calls").Array() {
		n.wholeBlock(m, raw(call.Raw))
	}
	if usage := whole.Get("usage_metadata"); usage.IsObject() {
		finish["usage"] = raw(usage.Raw)
	}
	n.about(m, "message-finish", finish)
}

func (n *narrator) finishMessages(taskID string) {
	for _, m := range n.messages[taskID] {
		n.finishMessage(m)
	}
	delete(n.messages, taskID)
}

func (n *narrator) abandonMessages(taskID string) {
	for _, m := range n.messages[taskID] {
		n.about(m, "error", fields{"message": "the task stopped before it had finished this message"})
	}
	delete(n.messages, taskID)
}
