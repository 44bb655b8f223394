// Package conversation reads and measures lists of messages.
package conversation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

const (
	// CharsPerToken is the estimate behind every count of tokens.
	CharsPerToken    = 4
	tokensPerMessage = 3
	// tokensPerBlock stands for an image or a file, whose size says little about its tokens.
	tokensPerBlock = 1000
)

// Last returns the position of the last message with a role, or -1.
func Last(messages []graph.Message, role string) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == role {
			return i
		}
	}
	return -1
}

// Pending lists the calls of the model's last message that have no result.
func Pending(messages []graph.Message) []graph.ToolCall {
	last := Last(messages, "assistant")
	if last < 0 {
		return nil
	}
	answered := map[string]bool{}
	for _, m := range messages[last+1:] {
		if m.Role == "tool" {
			answered[m.ToolCallID] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(messages[last].ToolCalls), func(call graph.ToolCall) bool {
		return answered[call.ID]
	})
}

// Tokens estimates what a model would count.
func Tokens(messages ...graph.Message) (tokens int) {
	for _, m := range messages {
		chars := utf8.RuneCountInString(m.Text())
		for _, call := range m.ToolCalls {
			chars += len(call.Name) + utf8.RuneCount(call.Args)
		}
		tokens += (chars+CharsPerToken-1)/CharsPerToken + tokensPerMessage + tokensPerBlock*len(Attachments(m))
	}
	return tokens
}

// Attachments lists the blocks of a message that are not text.
func Attachments(m graph.Message) []json.RawMessage {
	return slices.DeleteFunc(m.Blocks(), func(text json.RawMessage) bool {
		block := gjson.ParseBytes(text)
		return !block.IsObject() || block.Get("type").Str == "text"
	})
}

// WithText returns the message with other text, and the same attachments.
func WithText(m graph.Message, text string) graph.Message {
	return m.WithContent(contentOf(text, Attachments(m)))
}

// Content is [WithText] for a message's content alone.
func Content(old json.RawMessage, text string) json.RawMessage {
	return contentOf(text, Attachments(graph.Message{}.WithContent(old)))
}

func contentOf(text string, attachments []json.RawMessage) json.RawMessage {
	if len(attachments) == 0 {
		return jsontext.Quote(text)
	}
	blocks := [][]byte{fmt.Appendf(nil, `{"type":"text","text":%s}`, jsontext.Quote(text))}
	for _, block := range attachments {
		blocks = append(blocks, block)
	}
	return jsontext.List(blocks)
}

// KeepMessages returns where the last n messages start, or earlier if that would part a result from its call.
func KeepMessages(messages []graph.Message, n int) int {
	cut := max(len(messages)-n, 0)
	for cut > 0 && cut < len(messages) && messages[cut].Role == "tool" {
		cut--
	}
	return cut
}

// KeepTokens is KeepMessages for the messages that fit into some tokens, and at least one.
func KeepTokens(messages []graph.Message, tokens int) int {
	n := 0
	for _, m := range slices.Backward(messages) {
		tokens -= Tokens(m)
		if tokens < 0 {
			break
		}
		n++
	}
	return KeepMessages(messages, max(n, 1))
}

// Transcript writes messages out as text.
func Transcript(messages []graph.Message) string {
	var b strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&b, "[%s]\n", strings.TrimSpace(m.Role+" "+m.Name))
		if text := m.Text(); text != "" {
			b.WriteString(text + "\n")
		}
		for _, call := range m.ToolCalls {
			fmt.Fprintf(&b, "calls %s %s\n", call.Name, call.Args)
		}
		b.WriteString("\n")
	}
	return b.String()
}

// Head returns the first n characters.
func Head(text string, n int) string {
	for i := range text {
		n--
		if n < 0 {
			return text[:i]
		}
	}
	return text
}

// Tail returns the last n characters.
func Tail(text string, n int) string {
	return text[len(Head(text, utf8.RuneCountInString(text)-n)):]
}

// Paragraphs joins the texts that are not empty.
func Paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), "\n\n")
}
