package owner

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// bind ties a command's answers to the interrupts that are pending at the origin. See resume.Bind.
func (a *actor) bind(from *origin, command *pb.Command) (bound map[string][]byte, spare []byte, err error) {
	var asked []*pb.Interrupt
	if resume.HasAnswers(command) && from.live {
		top := from.top()
		pending, err := a.thread.Pending(a.o.ctx, top.record.GetId(), 0)
		if err != nil {
			return nil, nil, err
		}
		for _, task := range superstep.Plan(top.graph, top.state) {
			asked = append(asked, pending.Tasks[records.TaskID(top.record, task)].GetInterrupts()...)
		}
	}
	return resume.Bind(command, asked)
}

// answer gives each answer to the task that asked, and takes its question off that task and
// off those that it paused.
func (r *run) answer(ns string, checkpoint *recordpb.Checkpoint, bound map[string][]byte) error {
	if len(bound) == 0 {
		return nil
	}
	a := r.a
	pending, err := a.thread.Pending(a.o.ctx, checkpoint.GetId(), 0)
	if err != nil {
		return err
	}
	for id, record := range pending.Tasks {
		asked := len(record.GetInterrupts())
		record.Interrupts = slices.DeleteFunc(record.GetInterrupts(), func(interrupt *pb.Interrupt) bool {
			value := bound[interrupt.GetId()]
			if value != nil && interrupt.GetTaskId() == id {
				record.Answers = append(record.Answers, &pb.Answer{InterruptId: interrupt.GetId(), Value: value})
			}
			return value != nil
		})
		if len(record.GetInterrupts()) == asked {
			continue
		}
		a.thread.SaveTask(checkpoint.GetId(), r.record.GetStartId(), id, record)
		if child := record.GetChildNs(); child != "" && child != ns {
			inner, err := a.newest(child)
			if inner != nil {
				err = r.answer(child, inner, bound)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// takeSpare hands the run's spare answer to the first task that asks for it.
func (t *task) takeSpare(interruptID string) []byte {
	for _, answer := range t.record.GetAnswers() {
		if answer.GetInterruptId() == interruptID {
			return answer.GetValue() // the request is a repeat
		}
	}
	r := t.frame.run
	spare := r.record.GetSpareAnswer()
	if len(spare) > 0 {
		t.record.Answers = append(t.record.Answers, &pb.Answer{InterruptId: interruptID, Value: spare})
		t.touch()
		r.record.SpareAnswer, r.changed = nil, true
	}
	return spare
}
