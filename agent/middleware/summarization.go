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
func (s Size) inTokens(contextWindow int) (Size, error) {
	switch {
	case s.Messages < 0 || s.Tokens < 0 || !(s.Fraction >= 0 && s.Fraction <= 1):
		return s, errors.New("a size is negative, or has a fraction above 1")
	case s.Fraction > 0 && contextWindow == 0:
		return s, errors.New("a fraction needs a model whose profile gives its context window")
	case s.Fraction > 0:
		share := max(int(s.Fraction*float64(contextWindow)), 1)
		if s.Tokens == 0 || share < s.Tokens {
			s.Tokens = share
		}
	}
	return s, nil
}

// reachedBy reports whether the messages come to any of the amounts.
func (s Size) reachedBy(messages []graph.Message) bool {
	if s.Messages > 0 && len(messages) >= s.Messages {
		return true
	}
	return s.Tokens > 0 && conversation.Tokens(messages...) >= s.Tokens
}

// Summarization replaces the older messages in the state with one summary. If the summary cannot
// be written, the history stays.
func Summarization(config Summary) agent.Middleware {
	contextWindow := agent.ProfileOf(config.Model).ContextWindow
	trigger, badTrigger := config.Trigger.inTokens(contextWindow)
	keep, badKeep := cmp.Or(config.Keep, Size{Messages: 20}).inTokens(contextWindow)
	m := agent.Middleware{Name: "SummarizationMiddleware", Err: errors.Join(badTrigger, badKeep)}
	keepsTwoAmounts := keep.Messages > 0 && keep.Tokens > 0
	if config.Model == nil || config.Trigger == (Size{}) || keepsTwoAmounts || config.ReadTokens < 0 {
		m.Err = errors.New("it needs a Model and a Trigger, at most one amount to Keep, and no negative ReadTokens")
	}
	m.BeforeModel = func(ctx context.Context, messages []graph.Message) (graph.Update, error) {
		if !trigger.reachedBy(messages) {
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
		replacement := []graph.Message{graph.RemoveAllMessages(), summary.Message(text, "")}
		replacement = append(replacement, messages[cut:]...)
		return graph.Update{agent.Append(replacement...)}, nil
	}
	return m
}
