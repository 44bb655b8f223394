package middleware

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

// Clearing configures [ContextEditing].
type Clearing struct {
	// Above is the size in tokens past which results are cleared. The default is 100,000.
	Above int
	// Keep is how many of the latest results stay. The default is 3.
	Keep int
	// Except names tools whose results stay.
	Except []string
}

// ContextEditing shows the model old tool results as "[cleared]". The state keeps them.
func ContextEditing(config Clearing) agent.Middleware {
	m := agent.Middleware{
		Name: "ContextEditingMiddleware",
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			if conversation.Tokens(call.Messages...) <= cmp.Or(config.Above, 100_000) {
				return next(ctx, call)
			}
			call.Messages = slices.Clone(call.Messages)
			keep := cmp.Or(config.Keep, 3)
			for i, m := range slices.Backward(call.Messages) {
				if m.Role != agent.RoleTool {
					continue
				}
				keep--
				if keep < 0 && !slices.Contains(config.Except, m.Name) {
					call.Messages[i] = m.WithContent([]byte(`"[cleared]"`))
				}
			}
			return next(ctx, call)
		},
	}
	if config.Above < 0 || config.Keep < 0 {
		m.Err = errors.New("its Above and Keep must not be negative")
	}
	return m
}
