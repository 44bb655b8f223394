package cli

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// transcript prints a chat's messages on standard output, and all else on standard error.
type transcript struct {
	runView
	// authors has the task that each shown message came from, by the message's id.
	authors map[string]string
	// spoke has the tasks of this run that have shown something.
	spoke map[string]bool
}

func newTranscript(s *session) *transcript {
	return &transcript{runView: runView{session: s}, authors: map[string]string{}, spoke: map[string]bool{}}
}

// recall shows the end of a thread's history.
func (t *transcript) recall(messages []gjson.Result) {
	const shown = 10
	earlier := max(0, len(messages)-shown)
	if earlier > 0 {
		t.note("(%d earlier messages)", earlier)
	}
	for i, message := range messages {
		t.authors[message.Get("id").Str] = "history"
		if i >= earlier && !t.JSON {
			t.print(message, "")
			t.out.endLine()
		}
	}
}

func (t *transcript) show(event *pb.Event) {
	if t.JSON {
		t.out.json(event)
		return
	}
	switch kind := event.GetKind(); {
	case kind == pb.EventKind_EVENT_KIND_RUN, kind == pb.EventKind_EVENT_KIND_WAITING:
		if len(event.GetRun().GetWaiting()) > 0 {
			t.out.endLine()
		}
		t.showWaiting(event.GetRun())
	case kind == pb.EventKind_EVENT_KIND_SUPERSEDED && t.spoke[event.GetTaskId()]:
		delete(t.spoke, event.GetTaskId())
		t.out.line("(that attempt is void; %s starts again)", event.GetNode())
	case kind == pb.EventKind_EVENT_KIND_PARTIAL && t.spoke[event.GetTaskId()]:
		t.out.line("(that reply is incomplete, and is not kept)")
	case kind == pb.EventKind_EVENT_KIND_DATA && event.GetMode() == client.Custom:
		t.out.endLine()
		t.notes.line("  … %s", brief(string(event.GetData())))
	case kind == pb.EventKind_EVENT_KIND_DATA && event.GetMode() == client.Messages:
		t.showMessage(event)
	case kind == pb.EventKind_EVENT_KIND_END:
		t.showLast(event)
		t.out.endLine()
		clear(t.spoke)
		t.waiting = nil
	}
}

func (t *transcript) showMessage(event *pb.Event) {
	message := gjson.GetBytes(event.GetData(), "0")
	id := message.Get("id").Str
	// A subgraph's messages come again when its parent writes them.
	author := t.authors[id]
	isRepeat := id != "" && author != "" && author != event.GetTaskId()
	if isRepeat || roleOf(message) == "you" {
		return
	}
	t.authors[id] = event.GetTaskId()
	t.spoke[event.GetTaskId()] = true
	where := ""
	for _, segment := range event.GetPath() {
		where += segment[:max(0, strings.LastIndex(segment, ":"))] + " > "
	}
	t.print(message, where)
}

// showLast prints a final reply that no event carried, such as a subgraph's.
func (t *transcript) showLast(end *pb.Event) {
	messages := gjson.GetBytes(end.GetData(), "messages").Array()
	if len(messages) == 0 || end.GetRun().GetStatus() != pb.RunStatus_RUN_STATUS_SUCCEEDED {
		return
	}
	last := messages[len(messages)-1]
	id := last.Get("id").Str
	// Messages without ids cannot be told apart, so any that was streamed may be this one.
	streamed := t.authors[id] != "" && id != "" || t.spoke[t.authors[""]]
	if !streamed && roleOf(last) != "you" {
		t.authors[id] = "output"
		t.print(last, "")
	}
}

func roleOf(message gjson.Result) string {
	role := cmp.Or(message.Get("role").Str, message.Get("type").Str)
	switch role {
	case "user", "human":
		return "you"
	case "ai", "":
		return "assistant"
	}
	return role
}

// print shows a message, or the next chunk of one.
func (t *transcript) print(message gjson.Result, where string) {
	role := roleOf(message)
	text := readable(message.Get("content"))
	if message.Type == gjson.String {
		text = message.Str
	}
	if role == "tool" {
		verb := "returned"
		if message.Get("status").Str == "error" {
			verb = "failed"
		}
		t.out.line("  %s%s %s: %s", where, cmp.Or(message.Get("name").Str, "the tool"), verb, brief(text))
		return
	}
	if text != "" {
		speaker := where + message.Get("id").Str
		if speaker != t.speaking || !t.out.midLine {
			t.out.write(oneLine(where + role + "> "))
		}
		t.speaking = speaker
		t.out.flow(text)
	}
	for _, call := range message.Get("tool_calls").Array() {
		t.out.line("  %scalls %s %s", where, call.Get("name").Str, brief(call.Get("args").Raw))
	}
}
