package modelapi

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
)

// layoutKey is where a message keeps its [Layout].
const layoutKey = "provider_reply"

// Layout is what a message needs, beside its text and calls, to go back to a provider as it came. It does not
// repeat those, so that a change to them, such as a redaction, is a change to all that is stored and sent.
type Layout struct {
	// API and Model say who can read the blocks.
	API   string `json:"api"`
	Model string `json:"model"`
	// Prefix is a digest of the request, for a provider that binds reasoning to it.
	Prefix string `json:"prefix,omitempty"`
	// Restart says that the provider refused the reasoning of earlier messages.
	Restart bool `json:"restart,omitempty"`
	// TextDigest and CallsDigest show whether the message has been changed since.
	TextDigest  string `json:"text_digest"`
	CallsDigest string `json:"calls_digest"`
	Slots       []Slot `json:"slots"`
	// Refused is set in place of all else if the provider has refused this message's reasoning.
	Refused bool `json:"-"`
}

// Slot is one block of a reply.
type Slot struct {
	// Block is the provider's own object, without its text or its call.
	Block json.RawMessage `json:"block,omitempty"`
	// Bytes is how much of the message's text it holds.
	Bytes int `json:"bytes,omitempty"`
	// Call is its place among the message's [Calls], counted from 1. It is 0 for a block that is no call.
	Call int `json:"call,omitempty"`
}

// Piece is a block with its text or its call. Block is empty for what was added to a message later.
type Piece struct {
	Block json.RawMessage
	Text  string
	// Call, unless nil, has the arguments as the model wrote them.
	Call *graph.ToolCall
}

// Digest is a short stand-in for some text.
func Digest(text []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(text)) }

func digestCalls(calls []graph.ToolCall) string {
	var text []byte
	for _, call := range calls {
		text = fmt.Appendf(text, "%q%s", call.Name, call.Args)
	}
	return Digest(text)
}

// Fill gives a reply the text and the calls of its pieces. The reply must have its StopReason. Fill adds the
// layout too, unless the text and the calls say it all.
func (l Layout) Fill(reply *agent.Reply, pieces []Piece) {
	var text strings.Builder
	var invalid []int
	plain := !l.Restart
	for i, piece := range pieces {
		slot := Slot{Block: piece.Block, Bytes: len(piece.Text)}
		text.WriteString(piece.Text)
		if call := piece.Call; call != nil {
			valid := len(reply.ToolCalls)
			addCall(reply, call.ID, call.Name, string(call.Args))
			slot.Call = len(reply.ToolCalls)
			if slot.Call == valid {
				invalid = append(invalid, i)
			}
		}
		plain = plain && len(piece.Block) == 0 && (i == 0 || piece.Text == "")
		l.Slots = append(l.Slots, slot)
	}
	for n, i := range invalid {
		l.Slots[i].Call = len(reply.ToolCalls) + n + 1
	}
	reply.Text = text.String()
	if reply.StopReason == agent.StopEnd && len(reply.ToolCalls)+len(invalid) > 0 { // as after a forced call
		reply.StopReason = agent.StopToolCalls
	}
	if !plain {
		l.TextDigest = Digest([]byte(reply.Text))
		l.CallsDigest = digestCalls(reply.ToolCalls)
		reply.Extra = map[string]json.RawMessage{layoutKey: JSON(l)}
	}
}

// Layouts gives each message's layout, which is empty if this model cannot read it.
func (e *Endpoint) Layouts(api string, messages []Message, terms Terms) []Layout {
	layouts := make([]Layout, len(messages))
	refused := terms.NoEarlierReasoning
	for i, m := range slices.Backward(messages) {
		if refused {
			layouts[i].Refused = true
			continue
		}
		var l Layout
		if err := json.Unmarshal(m.Extra[layoutKey], &l); err == nil && l.API == api && l.Model == e.Profile.Name {
			layouts[i] = l
			refused = l.Restart
		}
	}
	return layouts
}

// Pieces puts a message's text and calls back into the blocks. intact says that they are what the model wrote.
func (l Layout) Pieces(m Message) (pieces []Piece, intact bool) {
	text := m.Text()
	calls := Calls(m.Message)
	sameText := Digest([]byte(text)) == l.TextDigest
	intact = sameText && digestCalls(calls) == l.CallsDigest
	placed := make([]bool, len(calls))
	firstCall := -1
	for _, slot := range l.Slots {
		piece := Piece{Block: slot.Block}
		switch {
		case slot.Call > len(calls) || slot.Call > 0 && placed[slot.Call-1] || slot.Bytes > 0 && text == "":
			continue
		case slot.Call > 0:
			piece.Call = &calls[slot.Call-1]
			placed[slot.Call-1] = true
			if firstCall < 0 {
				firstCall = len(pieces)
			}
		case slot.Bytes > 0:
			length := len(text)
			if sameText {
				length = min(slot.Bytes, length)
			}
			piece.Text = text[:length]
			text = text[length:]
		}
		pieces = append(pieces, piece)
	}
	if firstCall < 0 {
		firstCall = len(pieces)
	}
	if text != "" {
		pieces = slices.Insert(pieces, firstCall, Piece{Text: text})
	}
	for i := range calls {
		if !placed[i] {
			pieces = append(pieces, Piece{Call: &calls[i]})
		}
	}
	return pieces, intact
}
