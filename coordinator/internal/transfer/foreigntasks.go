package transfer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const taskDone = recordpb.TaskStatus_TASK_STATUS_DONE

// foreignTask is one of a superstep's own tasks.
type foreignTask struct {
	id, node string
	step     *foreignStep
	merged   bool
}

// recorded gives the task's record, for changing. A change to that of a merged task is not kept.
func (t *foreignTask) recorded() *recordpb.Task {
	if t.merged {
		return &recordpb.Task{}
	}
	if t.step.unsaved[t.id] == nil {
		t.step.unsaved[t.id] = &recordpb.Task{}
	}
	return t.step.unsaved[t.id]
}

func (t *foreignTask) childNS() string { return records.ChildNS(t.step.ns, t.node, t.id) }

// host gives the task whose worker walks an invoked graph. It gives nil for any other graph, or if that is not known.
func (s *foreignStep) host() *foreignTask {
	var host *foreignTask
	for s.record.GetInvoked() {
		host = s.caller
		if host == nil {
			return nil
		}
		s = host.step
	}
	return host
}

func (h *foreignHistory) addTasks(step *foreignStep, sent *pb.ForeignCheckpoint) error {
	plan := map[string]bool{}
	for _, planned := range superstep.Plan(step.graph, step.state) {
		plan[records.TaskID(step.record, planned)] = true
	}
	for _, task := range sent.GetTasks() {
		if err := h.checkTask(task); err != nil {
			return err
		}
		if task.GetNode() == "" {
			addCall(step, task)
		} else if err := h.addPlanned(step, task, plan); err != nil {
			return err
		}
		// Answers go with the task that a worker is given.
		if host := step.host(); host != nil {
			host.recorded().Answers = append(host.recorded().Answers, task.GetAnswers()...)
		}
	}
	if step.record.GetInvoked() && step.caller != nil {
		noteInvocation(step)
	}
	return h.savePreview(step, sent.GetPreview())
}

func (h *foreignHistory) checkTask(task *pb.ForeignTask) error {
	if task.GetAlias() == "" {
		return fault.New(fault.InvalidArgument, "a task needs its id")
	}
	var check validate.Checker
	check.Size("a task's id and namespace", len(task.GetAlias())+len(task.GetNs()), maxForeignText)
	check.Size("a task", proto.Size(task), h.allowed.MaxBytes)
	check.Update(task.GetUpdate(), &quote.Reader{}, h.allowed.MaxBytes)
	for _, interrupt := range task.GetInterrupts() {
		check.Required("an interrupt's value", &interrupt.Value)
		check.Optional("an interrupt's schema", &interrupt.AnswerSchema)
	}
	for _, answer := range task.GetAnswers() {
		check.Required("an answer", &answer.Value)
	}
	return check.Err()
}

// addCall keeps the result of a function, which a worker finds again by its alias.
func addCall(step *foreignStep, task *pb.ForeignTask) {
	if len(task.GetNotes()) > 0 {
		id := records.CallID(step.record.GetId(), "", "", task.GetAlias())
		step.unsaved[id] = &recordpb.Task{Status: taskDone, Alias: task.GetAlias(), Notes: task.GetNotes()}
	}
}

// addPlanned takes a task that must be one of those in plan, and crosses it off there.
func (h *foreignHistory) addPlanned(step *foreignStep, sent *pb.ForeignTask, plan map[string]bool) error {
	planned := superstep.Task{Node: sent.GetNode(), Send: superstep.ByName}
	if sent.Send != nil {
		planned.Send = int(sent.GetSend())
	}
	task := &foreignTask{id: records.TaskID(step.record, planned), node: planned.Node, step: step}
	if !plan[task.id] {
		return fault.New(fault.InvalidArgument, "it does not lead to a task of node %.300q", sent.GetNode())
	}
	delete(plan, task.id)
	h.tasks[sent.GetAlias()] = task
	step.planned = append(step.planned, task)

	status := statusOf(sent)
	// An edit's checkpoint acts differently once its tasks have records, so one that has not begun gets none.
	if status == recordpb.TaskStatus_TASK_STATUS_UNSPECIFIED && sent.GetNs() == "" {
		return nil
	}
	record := task.recorded()
	record.Status = status
	record.Update = sent.GetUpdate()
	if status == recordpb.TaskStatus_TASK_STATUS_FAILED {
		record.Error = attempt.Bounded(sent.GetError())
	}
	if status == taskDone && sent.GetError() != nil { // it has failed one run, and finished in another
		record.Attempts = []*recordpb.Attempt{{Error: attempt.Bounded(sent.GetError())}, {}}
	}
	for _, interrupt := range sent.GetInterrupts() {
		interrupt.TaskId = task.id
		interrupt.Node = task.node
	}
	attempt.Ask(record, sent.GetInterrupts())
	if status == taskDone {
		record.Interrupts = nil
	}
	if step.record.GetInvoked() {
		record.Alias = sent.GetAlias()
		record.Notes = sent.GetNotes()
		return nil
	}
	for _, interrupt := range sent.GetInterrupts() {
		h.askers[interrupt.GetId()] = task
	}
	record.Answers = sent.GetAnswers()
	if sent.GetNs() != "" {
		record.FormerNs = sent.GetNs()
		record.FormerCheckpointId = step.record.GetAlias()
	}
	return nil
}

func statusOf(sent *pb.ForeignTask) recordpb.TaskStatus {
	switch {
	case sent.GetUpdate() != nil:
		return taskDone
	case sent.GetError() != nil:
		return recordpb.TaskStatus_TASK_STATUS_FAILED
	case len(sent.GetInterrupts()) > 0:
		return recordpb.TaskStatus_TASK_STATUS_PAUSED
	}
	return recordpb.TaskStatus_TASK_STATUS_UNSPECIFIED
}

// noteInvocation brings the record that stands for an invoked graph up to its latest step.
func noteInvocation(step *foreignStep) {
	record := &recordpb.Task{
		Caller: step.caller.id, Name: step.graph.Spec.GetRevision(), ChildNs: step.ns, Invocation: true,
	}
	if len(step.planned) == 0 && len(step.record.GetNotes()) == 0 {
		record.Status = taskDone
	}
	for _, task := range step.planned {
		record.Interrupts = append(record.Interrupts, step.unsaved[task.id].GetInterrupts()...)
	}
	caller, _ := records.CallerOf(records.InvocationOf(step.ns, step.record)) // placeInvoked has made it
	step.caller.step.unsaved[records.InvocationID(caller)] = record
}

// savePreview keeps the values in the preview's own record, since pruning knows a foreign thread's values only by the
// checkpoints that refer to them.
func (h *foreignHistory) savePreview(step *foreignStep, values []*pb.Write) error {
	if len(values) == 0 {
		return nil
	}
	var check validate.Checker
	check.Update(&pb.Update{Writes: values}, &quote.Reader{}, h.allowed.MaxBytes)
	if check.Err() == nil {
		h.table.SaveInlinePreview(step.record.GetId(), step.record.GetId(), values)
	}
	return check.Err()
}

// nameAskers makes a question lead to the task inside a subgraph that has asked it, which is to get the answer.
func (h *foreignHistory) nameAskers(step *foreignStep, record *recordpb.Task) {
	if step.record.GetInvoked() {
		return
	}
	for _, question := range record.GetQuestions() {
		interrupt := question.GetInterrupt() // an open one is the same message in the record's interrupts
		asker := h.askers[interrupt.GetId()]
		interrupt.TaskId = asker.id
		interrupt.Node = asker.node
	}
}

// merge gives the summary of a step's finished tasks, if they have led to the state that follows it.
func (h *foreignHistory) merge(step *foreignStep, next *superstep.Checkpoint) []*recordpb.MergedTask {
	isMerge := next.Source == superstep.SourceLoop || next.Source == superstep.SourceUpdate
	if !isMerge || next.Step != step.state.Step+1 {
		return nil
	}
	var finished []records.Finished
	for _, task := range step.planned {
		record := step.unsaved[task.id]
		writes := reduce.Writes(task.node, task.id, record.GetUpdate().GetWrites())
		// A summary has no room for a write that the state lacks.
		isDropped := func(w reduce.Write) bool { return next.Values[w.Channel] == nil }
		if record.GetStatus() != taskDone || slices.ContainsFunc(writes, isDropped) {
			continue
		}
		if task.node == spec.Start {
			writes = nil
		}
		h.nameAskers(step, record)
		finished = append(finished, records.Finished{ID: task.id, Record: record, Writes: writes})
		delete(step.unsaved, task.id)
		task.merged = true
	}
	summary := records.Summarise(finished, step.unsaved, step.state.Values, next.Values)
	for id, record := range step.unsaved {
		if record.GetCaller() != "" {
			delete(step.unsaved, id) // the summary has it
		}
	}
	return summary
}
