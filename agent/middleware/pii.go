package middleware

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Treatment is what [PII] does with what it finds.
type Treatment string

const (
	// Redact replaces it with a mark such as [REDACTED_EMAIL].
	Redact Treatment = "redact"
	// Mask replaces all but its last four letters and digits with stars.
	Mask Treatment = "mask"
	// Hash replaces it with a mark such as <email_hash:1a2b3c4d>, which is equal for equal values.
	Hash Treatment = "hash"
	// Block fails the run.
	Block Treatment = "block"
)

// Privacy configures [PII].
type Privacy struct {
	// Treatment defaults to Redact.
	Treatment Treatment
	// Detect returns the start and end of each find, as regexp's FindAllStringIndex does. It is
	// required for a kind of your own.
	Detect func(text string) [][]int
	// SkipInput leaves the user's messages alone.
	SkipInput bool
	// Output treats the text of the model's replies, which are then not streamed.
	Output bool
	// ToolResults treats the text of tools' results.
	ToolResults bool
}

type scrubber struct {
	Privacy
	kind string
}

// PII finds one kind of personal data: email, credit_card, ip, mac_address, url, or a kind of
// your own. Input is treated before a model sees it, but stays in the thread's earlier
// checkpoints. Replies and results are treated before they are stored.
func PII(kind string, config Privacy) agent.Middleware {
	if config.Detect == nil {
		config.Detect = detectors[kind]
	}
	s := scrubber{config, kind}
	m := agent.Middleware{Name: "PIIMiddleware[" + kind + "]"}
	switch {
	case config.Detect == nil:
		m.Err = errors.New("the built-in kinds are email, credit_card, ip, mac_address and url; any other needs Detect")
	case !slices.Contains([]Treatment{"", Redact, Mask, Hash, Block}, config.Treatment):
		m.Err = fmt.Errorf("the treatment %q is not redact, mask, hash or block", config.Treatment)
	}
	if !config.SkipInput {
		m.BeforeModel = s.input
	}
	if config.Output {
		m.WrapModel = s.output
	}
	if config.ToolResults {
		m.WrapTool = s.result
	}
	return m
}

func (s scrubber) input(_ context.Context, messages []graph.Message) (graph.Update, error) {
	var changed []graph.Message
	last := conversation.Last(messages, agent.RoleUser)
	for i, m := range messages {
		if m.Role != agent.RoleUser {
			continue
		}
		// A message that was blocked stays in the thread. It is redacted, so that the thread can go on.
		text, blocked := s.treat(m.Text(), "the input")
		if blocked != nil && i == last {
			return nil, blocked
		}
		if text != m.Text() {
			changed = append(changed, conversation.WithText(m, text))
		}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	return graph.Update{agent.Append(changed...)}, nil
}

func (s scrubber) output(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
	call.OnToken = nil
	reply, err := next(ctx, call)
	if err == nil {
		reply.Text, err = s.treat(reply.Text, "the model's reply")
	}
	return reply, err
}

func (s scrubber) result(ctx context.Context, call graph.ToolCall, next agent.ToolHandler) (tool.Result, error) {
	result, err := next(ctx, call)
	if err != nil {
		return result, err
	}
	text, err := s.treat(result.Text(), "the result")
	if text != result.Text() {
		result.Content = conversation.Content(result.Content, text)
	}
	return result, err
}

// treat also returns an error if it found something to block.
func (s scrubber) treat(text, where string) (string, error) {
	finds := s.Detect(text)
	slices.SortFunc(finds, func(a, b []int) int { return a[0] - b[0] })
	var b strings.Builder
	done := 0
	for _, find := range finds {
		if start := max(find[0], done); start < find[1] {
			b.WriteString(text[done:start] + s.replacement(text[start:find[1]]))
			done = find[1]
		}
	}
	b.WriteString(text[done:])
	if done > 0 && s.Treatment == Block {
		err := fmt.Errorf("%s holds personal data of the kind %s, which is blocked", where, s.kind)
		return b.String(), graph.Permanent(err)
	}
	return b.String(), nil
}

func (s scrubber) replacement(found string) string {
	switch s.Treatment {
	case Hash:
		sum := sha256.Sum256([]byte(found))
		return fmt.Sprintf("<%s_hash:%x>", s.kind, sum[:4])
	case Mask:
		masked := []rune(found)
		shown := min(4, len([]rune(found))/2)
		for i, r := range slices.Backward(masked) {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				shown--
				if shown < 0 {
					masked[i] = '*'
				}
			}
		}
		return string(masked)
	default:
		return "[REDACTED_" + strings.ToUpper(s.kind) + "]"
	}
}
