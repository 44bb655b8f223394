package run

import (
	"cmp"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// stepNamed gives the superstep that a request of t names: its own, or one of a graph that it has invoked.
func (r *Run) stepNamed(t *task, ns, checkpoint string) (*pendingStep, error) {
	if checkpoint == "" {
		return t.step, nil
	}
	return r.invokedStep(t, ns, records.ParseHex(checkpoint))
}

// putInvokedTask stores what came of a task that the worker of t has run itself.
func (r *Run) putInvokedTask(t *task, sent *pb.InvokedTask) error {
	step, err := r.stepNamed(t, sent.GetCheckpointNs(), sent.GetCheckpointId())
	if err != nil {
		return err
	}
	id, caller, err := identify(t, step, sent)
	if err != nil {
		return err
	}
	var check validate.Checker
	check.Update(sent.GetUpdate(), step.Reader(), r.env.MaxBytes)
	for _, interrupt := range sent.GetInterrupts() {
		check.Required("an interrupt's value", &interrupt.Value)
		interrupt.TaskId = id
		interrupt.Node = sent.GetNode()
	}
	if check.Err() != nil {
		return check.Err()
	}

	record := cmp.Or(step.stored[id], &recordpb.Task{})
	if record.GetStatus() == taskDone && t.mayRepeat {
		return nil
	}
	hadQuestions := len(record.GetInterrupts()) > 0
	record.Alias = sent.GetAlias()
	record.Notes = sent.GetNotes()
	record.Update = sent.GetUpdate()
	record.Status = statusOf(sent)
	record.Error = nil
	if sent.GetError() != nil {
		record.Error = attempt.Bounded(sent.GetError())
	}
	if caller != "" {
		record.Caller = caller
		record.Name = sent.GetNode()
	}
	attempt.Ask(record, sent.GetInterrupts())
	began := r.env.Now.Add(-sent.GetTook().AsDuration())
	if sent.GetTook() == nil && step != t.step {
		began = step.begunAt
	}
	if sent.GetNode() != spec.Start {
		step.Note(record, attempt.Ended{Worker: t.worker, From: began, To: r.env.Now, Err: record.GetError()})
	}
	r.hold(t.step, sent.SizeVT())
	r.saveBeside(step, id, record)

	if step == t.step || !hadQuestions && len(sent.GetInterrupts()) == 0 {
		return nil
	}
	named := &pb.Invocation{Ns: records.InvocationOf(step.NS, step.Checkpoint)}
	if named.GetNs() != step.NS {
		named.LastingNs = step.NS
	}
	found, err := r.findInvocation(t, named)
	if err == nil {
		r.noteInvocation(t, found, step, taskUnfinished)
	}
	return err
}

// identify gives the id of a task that the worker of t has run, and that of its caller if it is a function.
func identify(t *task, step *pendingStep, sent *pb.InvokedTask) (id, caller string, err error) {
	checkpoint := records.StepID(step.Checkpoint)
	isLong := len(sent.GetAlias())+len(sent.GetNode())+len(sent.GetCaller()) > maxInvokedText
	switch {
	case sent.GetAlias() == "" || isLong:
		return "", "", fault.New(fault.InvalidArgument, "a task that a worker has run needs a short alias")
	case step == t.step:
		return records.CallID(checkpoint, t.id, "", sent.GetAlias()), t.id, nil
	case sent.GetId() == "":
		caller = cmp.Or(sent.GetCaller(), t.id)
		return records.CallID(checkpoint, "", "", sent.GetAlias()), caller, nil
	}
	planned := superstep.Task{Node: sent.GetNode(), Send: superstep.ByName}
	if sent.Send != nil {
		planned.Send = int(sent.GetSend())
	}
	if records.TaskID(step.Checkpoint, planned) != sent.GetId() {
		return "", "", fault.New(fault.InvalidArgument, "%.80q is not the id of that task in the plan", sent.GetId())
	}
	return sent.GetId(), "", nil
}

func statusOf(sent *pb.InvokedTask) recordpb.TaskStatus {
	switch {
	case sent.GetUpdate() != nil:
		return taskDone
	case sent.GetError() != nil:
		return taskFailed
	}
	return taskPaused
}

// listInvokedTasks answers with a page of what putInvokedTask has stored.
func (r *Run) listInvokedTasks(t *task, query *pb.InvokedTaskQuery) (*pb.Reply, error) {
	step, err := r.stepNamed(t, query.GetCheckpointNs(), query.GetCheckpointId())
	if err != nil {
		return nil, err
	}
	var ids []string
	for id, record := range step.stored {
		// A foreign thread does not say which task has called a function, so each task gets those results.
		isOthers := step == t.step && record.GetCaller() != t.id && record.GetCaller() != ""
		if id > query.GetAfter() && record.GetAlias() != "" && !isOthers {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	page := &pb.InvokedTasks{}
	size := 0
	for _, id := range ids {
		record := step.stored[id]
		listed := &pb.InvokedTask{
			Id: id, Alias: record.GetAlias(), Update: record.GetUpdate(), Notes: record.GetNotes(),
			Interrupts: record.GetInterrupts(),
		}
		size += listed.SizeVT()
		page.More = size > r.env.MaxBytes && len(page.GetTasks()) > 0
		if page.GetMore() {
			break
		}
		page.Tasks = append(page.Tasks, listed)
	}
	return &pb.Reply{Kind: &pb.Reply_Tasks{Tasks: page}}, nil
}

// finishedInWorker lists those tasks of an invoked graph's superstep that its worker has reported.
func (s *pendingStep) finishedInWorker() []records.Finished {
	var tasks []records.Finished
	for _, planned := range superstep.Plan(s.Graph, s.State) {
		id := records.TaskID(s.Checkpoint, planned)
		record := s.stored[id]
		if record == nil {
			continue
		}
		finished := records.Finished{ID: id, Record: record}
		if planned.Node != spec.Start {
			finished.Writes = reduce.Writes(planned.Node, id, record.GetUpdate().GetWrites())
		}
		tasks = append(tasks, finished)
	}
	return tasks
}
