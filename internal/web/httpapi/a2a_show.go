package httpapi

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The artifacts of a task: a chat's last message, and the rest of the graph's output.
const (
	responseArtifact = "response"
	outputArtifact   = "output"
)

func (t *agentTask) changedAt() time.Time { return agentserver.RunOf(t.last).UpdatedAt }

// dataPart leaves values as they are written. Version 0.3 needs an object to be a map.
func dataPart(value raw) *a2a.Part {
	if !jsontext.IsObject(value) {
		return a2a.NewDataPart(value)
	}
	members := fields{}
	for _, m := range jsontext.Members(value) {
		members[m.Key] = raw(m.Value)
	}
	return a2a.NewDataPart(members)
}

func artifact(name string, part *a2a.Part) *a2a.Artifact {
	return &a2a.Artifact{ID: a2a.ArtifactID(name), Name: name, Parts: a2a.ContentParts{part}}
}

// outline is the task without what its run has left.
func (t *agentTask) outline(state a2a.TaskState) *a2a.Task {
	status := a2a.TaskStatus{State: state, Timestamp: new(t.changedAt())}
	return &a2a.Task{ID: t.TaskInfo().TaskID, ContextID: t.threadID(), Status: status}
}

// show does not wait for the task. historyLength is nil for all of the context's messages.
func (t *agentTask) show(historyLength *int) (*a2a.Task, error) {
	shown := t.outline(t.state())
	if t.last.GetEndedAt() == nil || t.state() == a2a.TaskStateCanceled {
		return shown, t.checkAgain()
	}
	ended, err := t.join(t.last)
	if err := t.orHidden(err); err != nil {
		return nil, err
	}
	if parts := statusParts(ended); len(parts) > 0 {
		shown.Status.Message = t.message(a2a.MessageRoleAgent, t.last.GetId(), parts...)
	}
	called := t.agent.called
	shown.History = t.history(called.messagesIn(ended.output))
	if historyLength != nil {
		shown.History = shown.History[max(0, len(shown.History)-max(0, *historyLength)):]
	}
	if t.state() != a2a.TaskStateCompleted {
		return shown, nil
	}
	if answer := called.answerIn(ended.output); answer != "" {
		shown.Artifacts = append(shown.Artifacts, artifact(responseArtifact, a2a.NewTextPart(answer)))
	}
	if rest := called.besidesChat(ended.output); present(rest) {
		shown.Artifacts = append(shown.Artifacts, artifact(outputArtifact, dataPart(rest)))
	}
	return shown, nil
}

// statusParts say why a run has failed, or what it asks.
func statusParts(ended result) (parts []*a2a.Part) {
	if failed := agentserver.ErrorOf(ended.run); failed != nil {
		parts = append(parts, a2a.NewTextPart(agentserver.FailureOf(failed).String()))
	}
	for _, asked := range ended.asked {
		if text, isText := jsontext.Unquote(asked.Value); isText {
			parts = append(parts, a2a.NewTextPart(text))
		}
		parts = append(parts, dataPart(forCaller(encode(asked))))
	}
	if len(parts) == 0 && ended.run.GetStatus() == paused {
		parts = append(parts, a2a.NewTextPart("The graph has paused. Any message continues it."))
	}
	return parts
}

func (t *agentTask) message(role a2a.MessageRole, id string, parts ...*a2a.Part) *a2a.Message {
	message := a2a.NewMessageForTask(role, t, parts...)
	message.ID = id
	return message
}

// history keeps what the user and the model have said in words.
func (t *agentTask) history(messages [][]byte) (history []*a2a.Message) {
	for i, message := range messages {
		role := a2a.MessageRoleUser
		if isFromModel(message) {
			role = a2a.MessageRoleAgent
		} else if dict(message).Text("type") != "human" {
			continue
		}
		if text := textOf(message); text != "" {
			id := cmp.Or(dict(message).Text("id"), strconv.Itoa(i))
			history = append(history, t.message(role, id, a2a.NewTextPart(text)))
		}
	}
	return history
}

// stream sends the task, its model's tokens, its artifacts and its last status, until send returns false.
func (t *agentTask) stream(send func(a2a.Event) bool) error {
	begun := t.outline(a2a.TaskStateWorking)
	if t.state() == a2a.TaskStateSubmitted {
		begun.Status.State = a2a.TaskStateSubmitted
	}
	send(begun)
	live := &liveResponse{task: t, send: send, skipped: map[string]bool{}}
	if t.last.GetEndedAt() == nil {
		if err := t.eachEvent(t.last, []string{"messages-tuple", "tasks"}, live.take); err != nil {
			return err
		}
	}
	if err := t.await(); err != nil {
		return err
	}
	shown, err := t.show(new(0))
	if err != nil {
		return err
	}
	live.finish(shown.Artifacts)
	send(&a2a.TaskStatusUpdateEvent{TaskID: shown.ID, ContextID: shown.ContextID, Status: shown.Status})
	return nil
}

// liveResponse streams one message at a time as the response. Each replaces the one before it.
type liveResponse struct {
	task *agentTask
	send func(a2a.Event) bool
	// writer is the id of the node's task whose messages are being sent, or empty.
	writer    string
	messageID string
	sent      strings.Builder
	// skipped holds the tasks that began to speak while another was the writer.
	skipped map[string]bool
}

func (l *liveResponse) take(from reader, event *pb.Event) bool {
	writer := event.GetTaskId()
	if kind := event.GetKind(); kind == pb.EventKind_EVENT_KIND_TASK_ENDED ||
		kind == pb.EventKind_EVENT_KIND_SUPERSEDED {
		delete(l.skipped, writer)
		if writer == l.writer {
			l.writer = ""
		}
		return true
	}
	message := from.modelMessage(event)
	text := textOf(message)
	if text == "" || l.task.agent.called.chat == "" {
		return true
	}
	if l.skipped[writer] || l.writer != "" && l.writer != writer {
		l.skipped[writer] = true
		return true
	}
	id := dict(message).Text("id")
	goesOn := l.writer == writer && id == l.messageID
	if !goesOn {
		l.sent.Reset()
	}
	l.writer = writer
	l.messageID = id
	l.sent.WriteString(text)
	update := l.update(artifact(responseArtifact, a2a.NewTextPart(text)))
	update.Append = goesOn
	return l.send(update)
}

func (l *liveResponse) update(changed *a2a.Artifact) *a2a.TaskArtifactUpdateEvent {
	info := l.task.TaskInfo()
	return &a2a.TaskArtifactUpdateEvent{TaskID: info.TaskID, ContextID: info.ContextID, Artifact: changed}
}

// finish sends the artifacts, but not a text that the reader has had as tokens.
func (l *liveResponse) finish(artifacts []*a2a.Artifact) {
	for _, whole := range artifacts {
		update := l.update(whole)
		update.LastChunk = true
		if whole.ID == responseArtifact && whole.Parts[0].Text() == l.sent.String() {
			update.Artifact = artifact(responseArtifact, a2a.NewTextPart(""))
			update.Append = true
		}
		l.send(update)
	}
}
