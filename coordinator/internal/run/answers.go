package run

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// answers are a command's, tied to the questions that are pending.
type answers struct {
	// byID also has what stands for the answers to questions that have lapsed.
	byID map[string]*pb.Answer
	// spare is a bare answer that has no question yet. The run's first superstep may use it.
	spare []byte
}

func bindAnswers(thread *draft.Thread, from *draft.Origin, run *recordpb.Run) (answers, error) {
	command := run.GetRequest().GetCommand()
	pending, err := pendingQuestions(thread, from)
	if err != nil {
		return answers{}, err
	}
	requestedAt := cmp.Or(run.GetInfo().GetNotBefore(), run.GetInfo().GetCreatedAt()).AsTime()
	bound := answers{byID: lapses(pending, requestedAt)}
	if !resume.HasAnswers(command) {
		return bound, nil
	}
	if from.Live {
		if err := checkInTime(thread.Record(), command, pending, bound.byID); err != nil {
			return answers{}, err
		}
	}
	if from.Top().Graph.LangGraph {
		command = resume.WithoutStale(command, pending)
	}
	given, spare, err := resume.Bind(command, pending)
	for id, value := range given {
		bound.byID[id] = &pb.Answer{InterruptId: id, Value: value}
	}
	bound.spare = spare
	return bound, err
}

// pendingQuestions lists those that a continuation from an origin can answer.
func pendingQuestions(thread *draft.Thread, from *draft.Origin) (pending []*pb.Interrupt, _ error) {
	if !from.Live {
		return nil, nil
	}
	top := from.Top()
	tasks, err := thread.Tasks(top.Record)
	for _, planned := range superstep.Plan(top.Graph, top.State) {
		pending = append(pending, tasks[records.TaskID(top.Record, planned)].GetInterrupts()...)
	}
	return pending, err
}

// giveAnswers gives each answer to the task that asked, which follows a checkpoint or is in a subgraph that does. It
// takes the question off that task, and off those that it paused.
func (r *Run) giveAnswers(ns string, checkpoint *recordpb.Checkpoint, byID map[string]*pb.Answer) error {
	if len(byID) == 0 {
		return nil
	}
	tasks, err := r.draft.Tasks(checkpoint)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		record := tasks[id]
		answered := attempt.Answer(record, id, byID, r.record.GetInfo().GetDecider())
		if !answered {
			continue
		}
		r.draft.SaveTask(checkpoint, r.startID(), id, record, nil)
		if inner := record.GetChildNs(); inner != "" && inner != ns {
			if err := r.giveAnswersIn(inner, byID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) giveAnswersIn(ns string, byID map[string]*pb.Answer) error {
	checkpoint, err := r.draft.Newest(ns)
	if checkpoint == nil {
		return err
	}
	return r.giveAnswers(ns, checkpoint, byID)
}

// takeSpareAnswer hands the run's spare answer to the first task that asks for it.
func (r *Run) takeSpareAnswer(t anyTask, interruptID string) ([]byte, error) {
	if interruptID == "" {
		return nil, fault.New(fault.InvalidArgument, "a request for the spare answer needs its interrupt's id")
	}
	record := t.base().record
	for _, answer := range record.GetAnswers() {
		if answer.GetInterruptId() == interruptID {
			return answer.GetValue(), nil // the request is a repeat
		}
	}
	spare := r.record.GetSpareAnswer()
	if len(spare) > 0 {
		record.Answers = append(record.Answers, &pb.Answer{InterruptId: interruptID, Value: spare})
		r.touch(t)
		r.record.SpareAnswer = nil
		r.changed = true
	}
	return spare, nil
}

// withStillOpen adds to a worker's questions those that it did not get as far as asking again, if it has refused an
// answer.
func withStillOpen(record *recordpb.Task, asked []*pb.Interrupt) []*pb.Interrupt {
	refused := false
	isAsked := map[string]bool{}
	for _, interrupt := range asked {
		isAsked[interrupt.GetId()] = true
		if interrupt.GetRefusal() != nil {
			interrupt.Refusal = attempt.Bounded(interrupt.GetRefusal())
			refused = true
		}
	}
	for _, open := range record.GetInterrupts() {
		if refused && !isAsked[open.GetId()] {
			open.Refusal = nil
			asked = append(asked, open)
		}
	}
	return asked
}
