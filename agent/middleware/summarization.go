package middleware

import (
	"cmp"
	"context"
	"errors"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/summary"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

// Size is an amount of conversation. Tokens are estimated as a quarter of the characters.
type Size struct {
	Messages, Tokens int
	// Fraction is a share of the model's context window, which its profile must give.
	Fraction float64
}

// Summary configures [Summarization].
type Summary struct {
	// Model writes the summaries.
	Model agent.Model
	// Trigger fires when any of its amounts is reached. It has no default.
	Trigger Size
	// Keep has one amount. The default is 20 messages.
	Keep Size
	// ReadTokens is how much of the dropped messages, from their end, the model reads. The default is 4,000.
	ReadTokens int
}

// inTokens resolves the fraction.
func (s Size) inTokens(window int) (Size, error) {
	switch {
	case s.Messages < 0 || s.Tokens < 0 || !(s.Fraction >= 0 && s.Fraction <= 1):
		return s, errors.New("a size is negative, or has a fraction above 1")
	case s.Fraction > 0 && window == 0:
		return s, errors.New("a fraction needs a model whose profile gives its context window")
	case s.Fraction > 0:
		share := max(int(s.Fraction*float64(window)), 1)
		s.Tokens = min(cmp.Or(s.Tokens, share), share)
	}
	return s, nil
}

// Summarization replaces the older messages in the state with one summary. If the summary cannot
// be written, the history stays.
func Summarization(config Summary) agent.Middleware {
	window := agent.ProfileOf(config.Model).ContextWindow
	trigger, badTrigger := config.Trigger.inTokens(window)
	keep, badKeep := cmp.Or(config.Keep, Size{Messages: 20}).inTokens(window)
	m := agent.Middleware{Name: "SummarizationMiddleware", Err: errors.Join(badTrigger, badKeep)}
	if config.Model == nil || config.Trigger == (Size{}) || keep.Messages > 0 && keep.Tokens > 0 || config.ReadTokens < 0 {
		m.Err = errors.New("it needs a Model and a Trigger, at most one amount to Keep, and no negative ReadTokens")
	}
	m.BeforeModel = func(ctx context.Context, messages []graph.Message) (graph.Update, error) {
		fired := trigger.Messages > 0 && len(messages) >= trigger.Messages || trigger.Tokens > 0 && conversation.Tokens(messages...) >= trigger.Tokens
		if !fired {
			return nil, nil
		}
		cut := conversation.KeepMessages(messages, keep.Messages)
		if keep.Tokens > 0 {
			cut = conversation.KeepTokens(messages, keep.Tokens)
		}
		earlier, dropped := summary.Split(messages[:cut])
		if len(dropped) == 0 {
			return nil, nil
		}
		text, written := summary.Write(ctx, config.Model, earlier, dropped, cmp.Or(config.ReadTokens, 4000))
		if !written {
			return nil, context.Cause(ctx)
		}
		return graph.Update{agent.Append(append([]graph.Message{graph.RemoveAllMessages(), summary.Message(text, "")}, messages[cut:]...)...)}, nil
	}
	return m
}
