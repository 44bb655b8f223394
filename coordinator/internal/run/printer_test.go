package run

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// printer words effects for a transcript. It shows names and steps in place of ids.
type printer struct {
	out strings.Builder
	// names holds the name of each task, by id.
	names map[string]string
}

func (p *printer) line(format string, args ...any) { fmt.Fprintf(&p.out, format+"\n", args...) }

// word gives the last part of an enum value's name, as in "ROLLED_BACK".
func word(value fmt.Stringer) string {
	parts := strings.SplitN(value.String(), "_", 3)
	return strings.ToLower(parts[2])
}

// details joins those that are not empty, each after a comma.
func details(all ...string) string {
	var text strings.Builder
	for _, detail := range all {
		if detail != "" {
			text.WriteString(", " + detail)
		}
	}
	return text.String()
}

func when(applies bool, format string, args ...any) string {
	if !applies {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (p *printer) printWrites(writes []*pb.Mutation) {
	for _, m := range writes {
		if text := p.describeWrite(m); text != "" {
			p.line("store: %s", text)
		}
	}
}

// describeWrite gives "" for the thread's index entries, the sweeper's jobs, and the like.
func (p *printer) describeWrite(m *pb.Mutation) string {
	key := string(m.GetKey())
	entry := &pb.Entry{Key: m.GetKey(), Value: m.GetValue()}
	under := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	switch {
	case m.GetKind() == pb.MutationKind_MUTATION_KIND_DROP_TABLE:
		return "drop the run's events"
	case strings.HasPrefix(m.GetTable(), storyThread.EventTable("")):
		return fmt.Sprintf("events through %d", records.LastID(entry))
	case m.GetTable() != storyThread.Table():
		return ""
	case m.GetKind() == pb.MutationKind_MUTATION_KIND_DELETE_RANGE && under(records.Tasks):
		return "delete task records"
	case m.GetKind() == pb.MutationKind_MUTATION_KIND_DELETE_RANGE && under(records.Checkpoints):
		return "delete checkpoints"
	case m.GetKind() == pb.MutationKind_MUTATION_KIND_DELETE_RANGE:
		return ""
	case key == records.ThreadKey:
		thread := must(records.Decode[recordpb.Thread](entry))
		handedOver := when(thread.GetHandover() != nil, "handed over")
		return "thread " + word(thread.GetInfo().GetStatus()) + details(handedOver)
	case under(records.Runs):
		return "run " + word(must(records.Decode[recordpb.Run](entry)).GetInfo().GetStatus())
	case under(records.Checkpoints) || under(records.Nested):
		checkpoint := must(records.Decode[recordpb.Checkpoint](entry))
		return when(under(records.Nested), "subgraph's ") + describeCheckpoint(checkpoint)
	case under(records.Tasks) && strings.HasSuffix(key, "/call"):
		return "call of " + p.names[path.Base(path.Dir(key))]
	case under(records.Tasks) && !strings.HasSuffix(key, "/preview"):
		record := must(records.Decode[recordpb.Task](entry))
		if record.GetStatus() == taskDone && record.GetWakeAt() != 0 && len(record.GetAttempts()) == 0 {
			return fmt.Sprintf("a sleep until %s", attempt.WakeAt(record).Sub(storyBegins))
		}
		return "task " + p.names[path.Base(key)] + describeRecord(record)
	}
	return ""
}

func describeCheckpoint(c *recordpb.Checkpoint) string {
	text := fmt.Sprintf("checkpoint %d", c.GetStep())
	for _, v := range c.GetValues() {
		text += fmt.Sprintf(", %s=%s", v.GetName(), v.GetInline())
	}
	for _, join := range c.GetJoins() {
		text += fmt.Sprintf(", a join has %v", join.GetSeen())
	}
	return text + details(when(c.GetHasInput(), "with input"), when(len(c.GetNext()) > 0, "next %v", c.GetNext()))
}

func describeRecord(record *recordpb.Task) string {
	status := " unfinished"
	if record.GetStatus() != taskUnfinished {
		status = " " + word(record.GetStatus())
	}
	wakeAt := attempt.WakeAt(record)
	return status + details(
		when(record.GetFailures() > 0, "failures %d", record.GetFailures()),
		when(record.GetLostWorkers() > 0, "lost workers %d", record.GetLostWorkers()),
		when(record.GetWakeAt() != 0, "not before %s", wakeAt.Sub(storyBegins)),
		when(record.GetEmitted() > 0, "emitted %d", record.GetEmitted()),
		when(len(record.GetInterrupts()) > 0, "questions %d", len(record.GetInterrupts())),
		when(len(record.GetAnswers()) > 0, "answers %d", len(record.GetAnswers())),
		when(record.GetHandled(), "with its error handler"),
		when(record.GetInDoubt(), "in doubt"),
	)
}

func describeTicket(ticket machine.Ticket) string {
	return details(
		when(ticket.Queue.Quick, "quick"),
		when(ticket.Suspicion > 0, "suspicion %d", ticket.Suspicion),
		when(ticket.Alone, "alone"),
	)
}

func (p *printer) printSends(timing string, sends []machine.Send) {
	for _, send := range sends {
		to := send.To.(*handle)
		p.line("%s: %s %s <- %s", timing, to.worker, to.execution, describeMessage(send.Message))
	}
}

func describeMessage(message *pb.CoordinatorMessage) string {
	switch kind := message.GetKind().(type) {
	case *pb.CoordinatorMessage_Task:
		return describeGrant(kind.Task)
	case *pb.CoordinatorMessage_Release:
		return "release: " + word(kind.Release.GetReason())
	case *pb.CoordinatorMessage_Attached:
		return "attached"
	case *pb.CoordinatorMessage_WrapUp:
		return "wrap up"
	case *pb.CoordinatorMessage_EmitAck:
		return fmt.Sprintf("ack of events through %d", kind.EmitAck.GetSequence())
	}
	reply := message.GetReply()
	if until := reply.GetSuspendedUntil(); until != nil {
		return fmt.Sprintf("reply %d: leave the worker until %s", reply.GetId(), until.AsTime().Sub(storyBegins))
	}
	return fmt.Sprintf("reply %d: %s%s", reply.GetId(), reply.GetValue(), reply.GetError().GetMessage())
}

func describeGrant(task *pb.Task) string {
	text := fmt.Sprintf("%s %s, attempt %d", word(task.GetKind()), task.GetNode(), task.GetAttempt())
	for _, v := range task.GetState() {
		text += fmt.Sprintf(", %s=%s", v.GetChannel(), v.GetValue())
	}
	for _, w := range task.GetWrites() {
		text += fmt.Sprintf(", write %s=%s", w.GetChannel(), w.GetValue())
	}
	for _, answer := range task.GetAnswers() {
		text += fmt.Sprintf(", answer %s=%s", answer.GetInterruptId(), answer.GetValue())
	}
	return text + details(
		when(len(task.GetArg()) > 0, "arg %s", task.GetArg()),
		when(task.GetFailure() != nil, "after: %s", task.GetFailure().GetMessage()),
	)
}

func (p *printer) printAfterCommit(news machine.AfterCommit) {
	p.printSends("after commit", news.Sends)
	for _, e := range news.Events {
		p.line("after commit: %s", describeEvent(e.Stored.GetEvent()))
	}
	if end := news.End; end != nil {
		text := "the run has ended: " + word(end.Run.GetStatus())
		if view.HasOutput(end.Run.GetStatus()) {
			text += ", output " + string(view.Render(end.Event.State, end.Event.Stored.GetBareState()))
		}
		for _, question := range end.Run.GetInterrupts() {
			text += fmt.Sprintf(", %s asks %s", question.GetNode(), question.GetValue())
		}
		drained := when(end.Run.GetDrained() != "", "drained for %s", end.Run.GetDrained())
		p.line("after commit: %s%s", text, details(end.Run.GetError().GetMessage(), drained))
	}
}

func describeEvent(event *pb.Event) string {
	if event.GetKind() != pb.EventKind_EVENT_KIND_WAITING {
		what := word(event.GetKind()) + when(event.GetNode() != "", " of %s", event.GetNode())
		return fmt.Sprintf("event %d", event.GetId()) + details(what, string(event.GetData()))
	}
	var reasons []string
	for _, wait := range event.GetRun().GetWaiting() {
		reasons = append(reasons, wait.GetDetail())
	}
	return cmp.Or(strings.Join(reasons, "; "), "no longer waiting")
}
