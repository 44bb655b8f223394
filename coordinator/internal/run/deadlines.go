package run

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A question lapses in the first continuation that is requested after its deadline, and an answer that is requested
// then is refused. So the time of a request alone decides a race between them. The thread's timer only makes sure that
// there is such a continuation.

// lapsesRemembered is how many lapsed questions a thread knows again.
const lapsesRemembered = 64

// deadline is that of the run itself. It is zero if there is none.
func (r *Run) deadline() time.Time {
	if at := r.record.GetInfo().GetDeadline(); at != nil && !r.Ended() {
		return at.AsTime()
	}
	return time.Time{}
}

// startTimeout is for a run whose settings are complete. It counts from when the run had its turn.
func (r *Run) startTimeout() {
	info := r.record.GetInfo()
	if timeout := r.request().GetTimeout().AsDuration(); timeout > 0 {
		info.Deadline = records.Timestamp(records.Later(info.GetStartedAt().AsTime(), timeout))
	}
}

func (r *Run) failAtDeadline() {
	timeout := r.request().GetTimeout().AsDuration()
	r.fail(fault.New(fault.DeadlinePassed, "the run passed its timeout of %s; resume the thread to go on", timeout))
}

// setDeadlines fills in those of the questions that a task asks. One that it has asked before keeps its own. If the
// task has refused its default answer, it lapses again at once, with an error. If the task asks it after that, it has
// none.
func (r *Run) setDeadlines(t *task, interrupts []*pb.Interrupt) {
	earlier := map[string]*pb.Question{}
	for _, question := range t.record.GetQuestions() {
		earlier[question.GetInterrupt().GetId()] = question
	}
	for _, asked := range interrupts {
		before := earlier[asked.GetId()]
		switch {
		case asked.GetTaskId() != "" && asked.GetTaskId() != t.id:
			// A task inside this one has asked it.
		case before.GetLapsed() && len(before.GetAnswer()) > 0:
			r.warn(
				fmt.Sprintf(
					"interrupt %s has refused its default answer; it lapses with an error instead",
					asked.GetId(),
				),
			)
			asked.Timeout = &pb.QuestionTimeout{After: before.GetInterrupt().GetTimeout().GetAfter()}
			asked.Deadline = before.GetInterrupt().GetDeadline()
		case before.GetLapsed():
			asked.Timeout = nil
			asked.Deadline = nil
		case before != nil:
			asked.Timeout = before.GetInterrupt().GetTimeout()
			asked.Deadline = before.GetInterrupt().GetDeadline()
		default:
			r.setDeadline(asked)
		}
	}
}

func (r *Run) setDeadline(asked *pb.Interrupt) {
	asked.Timeout = cmp.Or(asked.GetTimeout(), proto.CloneOf(r.request().GetQuestionTimeout()))
	if asked.GetTimeout() == nil {
		return
	}
	if err := resume.CheckDefault(asked); err != nil {
		asked.Timeout.DefaultAnswer = nil
		r.warn(err.Error() + "; it lapses with an error instead")
	}
	asked.Deadline = records.Timestamp(records.Later(r.env.Now, asked.GetTimeout().GetAfter().AsDuration()))
}

// firstDeadline is when the first question of a run that has ended lapses, in Unix nanoseconds, or 0.
func (r *Run) firstDeadline() (first int64) {
	if r.top == nil {
		return 0
	}
	for _, t := range r.top.tasks {
		for _, asked := range t.record.GetInterrupts() {
			first = records.Earliest(first, records.Nanos(asked.GetDeadline()))
		}
	}
	return first
}

// lapses gives, by id, what stands for the answers to the questions whose deadlines had passed at a time.
func lapses(pending []*pb.Interrupt, at time.Time) map[string]*pb.Answer {
	lapsed := map[string]*pb.Answer{}
	for _, asked := range pending {
		if asked.GetDeadline() != nil && !at.Before(asked.GetDeadline().AsTime()) {
			value := asked.GetTimeout().GetDefaultAnswer()
			lapsed[asked.GetId()] = &pb.Answer{InterruptId: asked.GetId(), Value: value, Lapsed: true}
		}
	}
	return lapsed
}

// OpenDeadline is when the first of a thread's open questions lapses, in Unix nanoseconds, or 0.
func OpenDeadline(thread *draft.Thread) (first int64, _ error) {
	if thread.Head() == nil {
		return 0, nil
	}
	tasks, err := thread.Tasks(thread.Head())
	for _, record := range tasks {
		for _, asked := range record.GetInterrupts() {
			first = records.Earliest(first, records.Nanos(asked.GetDeadline()))
		}
	}
	return first, err
}

// checkInTime refuses answers that a deadline has beaten. lapsing holds the pending questions whose time is up.
func checkInTime(
	thread *recordpb.Thread, command *pb.Command, pending []*pb.Interrupt, lapsing map[string]*pb.Answer,
) error {
	var open []string
	for _, asked := range pending {
		if lapsing[asked.GetId()] == nil {
			open = append(open, asked.GetId())
		}
	}
	if resume.IsBare(command) && (len(lapsing) > 0 || thread.GetLapsedLast()) {
		advice := "no question is open now"
		if len(open) > 0 {
			advice = "to answer one that is open now, give its id: " + spec.List(open)
		}
		return fault.New(fault.DeadlinePassed,
			"a question has passed its deadline, so an answer without an id was not used; %s", advice)
	}
	for _, answer := range command.GetAnswers() {
		id := answer.GetInterruptId()
		if lapsing[id] != nil || slices.Contains(thread.GetLapsed(), id) && !slices.Contains(open, id) {
			return fault.New(
				fault.DeadlinePassed,
				"interrupt %s has passed its deadline, so the answer was not used",
				id,
			)
		}
	}
	return nil
}

// noteLapses has the thread remember which of a run's answers stand for lapses.
func (r *Run) noteLapses(given map[string]*pb.Answer) {
	if len(given) == 0 {
		return
	}
	thread := r.draft.Touch()
	thread.LapsedLast = false
	for _, id := range slices.Sorted(maps.Keys(given)) {
		thread.Lapsed = slices.DeleteFunc(thread.GetLapsed(), func(known string) bool { return known == id })
		if given[id].GetLapsed() {
			thread.Lapsed = append(thread.Lapsed, id)
			thread.LapsedLast = true
		}
	}
	thread.Lapsed = thread.GetLapsed()[max(0, len(thread.GetLapsed())-lapsesRemembered):]
}

// forgetLapses is for a task that has failed on a deadline. If it runs again, it asks and waits afresh.
func (r *Run) forgetLapses(t *task) {
	isError := func(answer *pb.Answer) bool { return answer.GetLapsed() && len(answer.GetValue()) == 0 }
	t.record.Answers = slices.DeleteFunc(slices.Clone(t.record.GetAnswers()), isError)
	gaveError := func(question *pb.Question) bool { return question.GetLapsed() && len(question.GetAnswer()) == 0 }
	t.record.Questions = slices.DeleteFunc(slices.Clone(t.record.GetQuestions()), gaveError)
	for _, id := range slices.Sorted(maps.Keys(t.step.stored)) {
		call := t.step.stored[id]
		isWait := call.GetCaller() == t.id && len(call.GetAttempts()) == 0
		if isWait && call.GetError().GetCode() == fault.DeadlinePassed {
			r.forgetCall(t, id)
		}
	}
}
