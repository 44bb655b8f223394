package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type tasksFlag struct {
	Tasks bool `help:"Show each task in full: its result or error, questions and answers, attempts, and calls."`
}

// describeTask is empty for a task of which there is only to say that it is pending.
func describeTask(task *pb.TaskState) string {
	var facts []string
	if task.GetCheckpointNs() != "" {
		facts = append(facts, "is subgraph "+task.GetCheckpointNs())
	}
	if task.GetError() != nil {
		facts = append(facts, "failed: "+task.GetError().GetMessage())
	} else if len(task.GetResult()) > 0 {
		facts = append(facts, "wrote "+brief(string(task.GetResult())))
	}
	if len(facts) == 0 {
		return ""
	}
	return task.GetNode() + " " + strings.Join(facts, " and ")
}

func (s *session) printTasks(state *pb.State) {
	for _, task := range state.GetTasks() {
		s.printTask(task, "")
	}
}

// printTask shows all that is kept of a task, and then of each of its calls. callers names the tasks above it.
func (s *session) printTask(task *pb.TaskState, callers string) {
	name := callers + task.GetNode()
	rows := [][]string{{"task", name}, {"id", task.GetId()}}
	if task.Send != nil {
		rows = append(rows, []string{"send", strconv.FormatUint(uint64(task.GetSend()), 10)})
	}
	rows = append(rows, []string{"subgraph", task.GetCheckpointNs()})
	for _, attempt := range task.GetAttempts() {
		rows = append(rows, []string{"attempt", describeAttempt(attempt)})
	}
	for _, question := range task.GetQuestions() {
		rows = append(rows,
			[]string{"asked", string(question.GetInterrupt().GetValue())},
			[]string{"answer", string(question.GetAnswer())},
			[]string{"decider", describeDecider(question.GetDecider())})
	}
	rows = append(rows, []string{"error", task.GetError().GetMessage()}, []string{"result", string(task.GetResult())})
	s.out.line("")
	s.details(rows)
	s.printLastTrace(task.GetAttempts())
	for _, call := range task.GetCalls() {
		s.printTask(call, name+" > ")
	}
}

func describeAttempt(attempt *pb.Attempt) string {
	took := attempt.GetEndedAt().AsTime().Sub(attempt.GetStartedAt().AsTime()).Round(time.Millisecond)
	text := fmt.Sprintf("%d at %s for %s", attempt.GetNumber(), when(attempt.GetStartedAt()), took)
	if attempt.GetWorker() != "" {
		text += " on " + attempt.GetWorker()
	}
	if attempt.GetError() != nil {
		text += " failed: " + attempt.GetError().GetMessage()
	}
	return text
}

// printLastTrace shows only one stack trace, since those of a task's retries are nearly always alike.
func (s *session) printLastTrace(attempts []*pb.Attempt) {
	var trace string
	for _, attempt := range attempts {
		if attempt.GetError().GetTrace() != "" {
			trace = attempt.GetError().GetTrace()
		}
	}
	if trace != "" {
		s.out.paragraph("trace\n" + trace)
	}
}
