package attempt

import (
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A task's record is written again after each attempt, so it keeps only the first and the latest.
const (
	firstAttemptsKept  = 8
	latestAttemptsKept = 24
)

// Ended is a stretch of work on a task that is over.
type Ended struct {
	// Worker is empty for work that no worker does.
	Worker   string
	From, To time.Time
	Err      *pb.Error
	// Suspended says that the attempt goes on after a sleep.
	Suspended bool
}

// Note adds to the attempts in the record of a task here.
func (p *Place) Note(record *recordpb.Task, ended Ended) {
	made := records.TimeOf(p.Checkpoint.GetId())
	kept := &recordpb.Attempt{
		FailuresBefore: record.GetFailures(),
		Worker:         ended.Worker,
		Started:        ended.From.Sub(made).Microseconds(),
		Error:          ended.Err,
		Suspended:      ended.Suspended,
	}
	earlier := slices.Clone(record.GetAttempts())
	if last := len(earlier) - 1; last >= 0 && earlier[last].GetSuspended() {
		kept.Started = earlier[last].GetStarted()
		earlier = earlier[:last]
	}
	kept.Microseconds = uint64(max(ended.To.Sub(made).Microseconds()-kept.GetStarted(), 0))
	if len(earlier) >= firstAttemptsKept+latestAttemptsKept {
		earlier = slices.Delete(earlier, firstAttemptsKept, firstAttemptsKept+1)
	}
	earlier = append(earlier, kept)
	record.Attempts = earlier
}

// Ask makes interrupts a task's open questions, and adds them to all that it has asked.
func Ask(record *recordpb.Task, interrupts []*pb.Interrupt) {
	record.Interrupts = interrupts
	if len(interrupts) == 0 {
		return
	}
	isOpen := make(map[string]bool, len(interrupts))
	for _, interrupt := range interrupts {
		isOpen[interrupt.GetId()] = true
	}
	var questions []*pb.Question
	for _, earlier := range record.GetQuestions() {
		if !isOpen[earlier.GetInterrupt().GetId()] {
			questions = append(questions, &pb.Question{
				Interrupt: earlier.GetInterrupt(), Answer: earlier.GetAnswer(), Lapsed: earlier.GetLapsed(),
				Decider: earlier.GetDecider(),
			})
		}
	}
	for _, interrupt := range interrupts {
		questions = append(questions, &pb.Question{Interrupt: interrupt, Latest: true})
	}
	record.Questions = questions
	// A worker asks again if it has refused the answer.
	isRefused := func(answer *pb.Answer) bool { return isOpen[answer.GetInterruptId()] }
	record.Answers = slices.DeleteFunc(slices.Clone(record.GetAnswers()), isRefused)
}

// Answer closes those of a task's open questions that have answers, by id. It reports whether there were any.
func Answer(record *recordpb.Task, taskID string, answers map[string]*pb.Answer, decider *pb.Decider) bool {
	var open []*pb.Interrupt
	for _, interrupt := range record.GetInterrupts() {
		answer := answers[interrupt.GetId()]
		if answer == nil {
			open = append(open, interrupt)
		} else if interrupt.GetTaskId() == taskID {
			record.Answers = append(record.Answers, answer)
		}
	}
	if len(open) == len(record.GetInterrupts()) {
		return false
	}
	if len(record.GetQuestions()) == 0 { // an earlier release asked them
		for _, interrupt := range record.GetInterrupts() {
			record.Questions = append(record.Questions, &pb.Question{Interrupt: interrupt, Latest: true})
		}
	}
	record.Interrupts = open
	for _, question := range record.GetQuestions() {
		if answer := answers[question.GetInterrupt().GetId()]; answer != nil {
			question.Answer = answer.GetValue()
			question.Lapsed = answer.GetLapsed()
			if !answer.GetLapsed() {
				question.Decider = decider
			}
		}
	}
	return true
}
