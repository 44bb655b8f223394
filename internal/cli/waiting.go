package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// waitingFlags belong to a run, whether a command or a schedule starts it.
//
//nolint:lll // a struct tag cannot be broken
type waitingFlags struct {
	Delay           time.Duration `placeholder:"TIME" help:"Start the run only after this long, such as 90s or 48h."`
	Timeout         time.Duration `placeholder:"TIME" help:"Fail the run if it has not ended or paused this long after it began."`
	QuestionTimeout time.Duration `placeholder:"TIME" help:"Have each question lapse after this long, unless it has a timeout of its own."`
	DefaultAnswer   string        `placeholder:"JSON" help:"What a question gets at --question-timeout. Without it, the node gets an error."`
	Webhook         string        `placeholder:"URL" help:"Send a POST here when the run ends or pauses."`
	Priority        int32         `placeholder:"N" help:"Of the tasks that wait for a limit, those with the highest priority go first."`
}

func (f waitingFlags) addTo(request *client.Request, s *session) error {
	if f.DefaultAnswer != "" && f.QuestionTimeout == 0 {
		return usagef("--default-answer needs --question-timeout")
	}
	answer, err := s.readJSON("--default-answer", f.DefaultAnswer)
	request.Delay = f.Delay
	request.Timeout = f.Timeout
	request.QuestionDeadline = graph.Deadline{After: f.QuestionTimeout, Default: optional(answer)}
	request.Webhook = f.Webhook
	request.Priority = f.Priority
	return err
}

// waitingRows are the details of what a thread has to do with events and delays.
func waitingRows(thread *pb.Thread) (rows [][]string) {
	for _, awaited := range thread.GetAwaitedEvents() {
		rows = append(rows, []string{"awaits", describeAwaited(awaited)})
	}
	if kept := thread.GetKeptEvents(); kept > 0 {
		rows = append(rows, []string{"kept events", strconv.FormatUint(uint64(kept), 10)})
	}
	return append(rows, []string{"delayed until", when(thread.GetDelayedUntil())})
}

func describeAwaited(awaited *pb.AwaitedEvent) string {
	text := fmt.Sprintf("the event %q", awaited.GetName())
	if awaited.GetKey() != "" {
		text += fmt.Sprintf(" with the key %q", awaited.GetKey())
	}
	text += " in " + awaited.GetNode()
	if awaited.GetDeadline() != nil {
		text += ", until " + when(awaited.GetDeadline())
	}
	return text
}

// describeQuestion says who asks what, and when that lapses.
func describeQuestion(asked *pb.Interrupt) string {
	text := fmt.Sprintf("%s asks %s", asked.GetNode(), asked.GetValue())
	if asked.GetDeadline() == nil {
		return text
	}
	text += "; it lapses at " + when(asked.GetDeadline())
	if answer := asked.GetTimeout().GetDefaultAnswer(); len(answer) > 0 {
		text += " with the answer " + brief(string(answer))
	}
	return text
}
