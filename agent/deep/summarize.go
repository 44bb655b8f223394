package deep

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/summary"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

const (
	// These apply to a model whose context window is not known.
	triggerTokens = 170_000
	keptMessages  = 6

	// The arguments of file writes are shortened once they are this many messages old, and for this many
	// messages at a time. Each change to the history costs the provider's cache, and may cost reasoning.
	recentMessages   = 20
	maxArgumentChars = 2000

	maxHistoryBytes = 256 << 10
)

// cutOff says which messages the model sees only as a summary.
type cutOff struct {
	// Last is the id of the last of them.
	Last    string `json:"last"`
	Summary string `json:"summary"`
	// File holds the end of their text, unless it could not be written.
	File string `json:"file,omitempty"`
}

var cutOffKey = agent.Key[cutOff]{Name: "summary_cut_off", Reducer: "overwrite", Private: true}

// digest is one model call's conversation: a summary, and the messages after it.
type digest struct {
	cutOff
	backend Backend
	call    agent.ModelCall
	rest    []graph.Message
}

// summarization shortens requests, and leaves the messages in the state as they are.
func summarization(backend Backend) agent.Middleware {
	return agent.Middleware{
		Name:     "DeepSummarizationMiddleware",
		Channels: []agent.Channel{cutOffKey.Channel()},
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			stored, err := cutOffKey.Get(ctx)
			if err != nil {
				return agent.Reply{}, err
			}
			d := &digest{backend: backend, call: call, rest: call.Messages}
			last := slices.IndexFunc(call.Messages, func(m graph.Message) bool { return m.ID == stored.Last })
			if last >= 0 && stored.Last != "" {
				d.cutOff = stored
				d.rest = call.Messages[last+1:]
			}
			own := withSnapshot(ctx)
			if d.full() {
				d.shorten(own, d.usualCut())
			}
			reply, err := next(ctx, d.request())
			if errors.Is(err, agent.ErrContextOverflow) {
				shortened := d.shorten(own, d.cutAfterOverflow())
				if shortened {
					reply, err = next(ctx, d.request())
				}
			}
			if err == nil && d.cutOff != stored {
				err = agent.Write(ctx, cutOffKey.Set(d.cutOff))
			}
			return reply, err
		},
	}
}

func (d *digest) contextWindow() int { return agent.ProfileOf(d.call.Model).ContextWindow }

// mostTokens is the size at which a request is summarised.
func (d *digest) mostTokens() int {
	if share := d.contextWindow() * 85 / 100; share != 0 {
		return share
	}
	return triggerTokens
}

func (d *digest) full() bool {
	tokens := conversation.Tokens(d.request().Messages...) + conversation.Tokens(agent.User(d.call.System))
	for _, t := range d.call.Tools {
		tokens += (len(t.Name) + len(t.Description) + len(t.Schema)) / conversation.CharsPerToken
	}
	return tokens >= d.mostTokens()
}

// cutAfterOverflow keeps only the last message if the usual cut would drop none.
func (d *digest) cutAfterOverflow() int {
	if cut := d.usualCut(); cut > 0 {
		return cut
	}
	return conversation.KeepMessages(d.rest, 1)
}

// usualCut returns how many of the first messages go into the summary.
func (d *digest) usualCut() int {
	if d.contextWindow() > 0 {
		return conversation.KeepTokens(d.rest, d.contextWindow()/10)
	}
	return conversation.KeepMessages(d.rest, keptMessages)
}

// shorten moves the first messages into the summary, and reports whether it could.
func (d *digest) shorten(ctx context.Context, cut int) bool {
	if cut == 0 {
		return false
	}
	text, written := summary.Write(ctx, d.call.Model, d.Summary, d.rest[:cut], d.mostTokens())
	if !written {
		return false
	}
	d.archive(ctx, d.rest[:cut])
	d.Last = d.rest[cut-1].ID
	d.Summary = text
	d.rest = d.rest[cut:]
	return true
}

// archive appends messages to the history file. Each write stores the whole file, so a long one
// goes on in another, which cites it.
func (d *digest) archive(ctx context.Context, dropped []graph.Message) {
	file := d.File
	text := []byte(conversation.Transcript(dropped))
	var history []byte
	if file != "" {
		var err error
		history, err = d.backend.Read(ctx, file)
		if err != nil || len(history) > maxHistoryBytes {
			file = ""
			history = []byte("The part before this one is in " + d.File + "\n\n")
		}
	}
	// An earlier execution of this task may have got this far.
	if bytes.HasSuffix(history, text) {
		return
	}
	file = cmp.Or(file, historyDir+fileName(graph.Info(ctx).TaskID+"-"+dropped[0].ID)+".md")
	if err := d.backend.Write(ctx, file, append(history, text...)); err == nil {
		d.File = file
	}
}

func (d *digest) request() agent.ModelCall {
	call := d.call
	call.Messages = slices.Clone(d.rest)
	old := len(call.Messages) - recentMessages
	for i := range old - old%recentMessages {
		call.Messages[i].ToolCalls = shortenWrites(call.Messages[i].ToolCalls)
	}
	if d.Summary != "" {
		call.Messages = slices.Insert(call.Messages, 0, summary.Message(d.Summary, d.File))
	}
	return call
}

func shortenWrites(calls []graph.ToolCall) []graph.ToolCall {
	calls = slices.Clone(calls)
	for i, call := range calls {
		writes := call.Name == "write_file" || call.Name == "edit_file"
		if !writes || len(call.Args) <= maxArgumentChars || call.Args[0] != '{' {
			continue
		}
		members := jsontext.Members(call.Args)
		for j, member := range members {
			if text, isText := jsontext.Unquote(member.Value); isText && longerThan(text, maxArgumentChars) {
				shortened := conversation.Head(text, 200) + "… [shortened here; the file has all of it]"
				members[j].Value = jsontext.Quote(shortened)
			}
		}
		calls[i].Args = jsontext.Object(members...)
	}
	return calls
}
