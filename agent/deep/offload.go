package deep

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

const (
	resultsDir    = "/large_tool_results/"
	historyDir    = "/conversation_history/"
	maxInputChars = 200_000
	previewLines  = 5
)

func longerThan(text string, chars int) bool {
	return len(text) > chars && utf8.RuneCountInString(text) > chars
}

func fileName(id string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(`./\`, r) || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, conversation.Head(id, 200))
}

// offload moves a large result to a file. If that fails, the result stays whole.
func (w workspace) offload(ctx context.Context, call graph.ToolCall, next agent.ToolHandler) (tool.Result, error) {
	result, err := next(ctx, call)
	if err != nil || operations[call.Name] != nil {
		return result, err
	}
	text := result.Text()
	name := resultsDir + fileName(call.ID)
	if !longerThan(text, filesearch.MaxChars) || w.effect(Read, name) == Deny {
		return result, nil
	}
	if err := w.save(ctx, name, text); err == nil {
		result.Content = conversation.Content(result.Content, preview("The result", name, text))
	}
	return result, nil
}

// previewInput shows the model a large message from the user as a file. The state keeps the message.
func (w workspace) previewInput(
	ctx context.Context, call agent.ModelCall, next agent.ModelHandler,
) (agent.Reply, error) {
	call.Messages = slices.Clone(call.Messages)
	for i, m := range call.Messages {
		if m.Role != agent.RoleUser || !longerThan(m.Text(), maxInputChars) {
			continue
		}
		name := historyDir + fileName(m.ID) + ".md"
		saved, err := w.backend.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && string(saved) != m.Text() {
			err = w.save(ctx, name, m.Text())
		}
		if err == nil && w.effect(Read, name) != Deny {
			call.Messages[i] = conversation.WithText(m, preview("The message", name, m.Text()))
		}
	}
	return next(ctx, call)
}

func preview(what, name, text string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s is too large to show, and was saved to %s. Read it in parts with read_file, "+
		"using offset and limit, or search it with grep. Its first and last lines are:\n", what, name)
	lines := filesearch.Lines(text)
	for i, line := range lines {
		if i < previewLines || i >= len(lines)-previewLines {
			fmt.Fprintf(&b, "\n%d: %s", i+1, conversation.Head(line, filesearch.MaxLineChars))
		} else if i == previewLines {
			fmt.Fprintf(&b, "\n... [%d lines truncated] ...", len(lines)-2*previewLines)
		}
	}
	return b.String()
}
