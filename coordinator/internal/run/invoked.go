package run

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// An invoked graph has no frame, since its worker walks it. The run only stores what the worker reports, in the same
// records as a subgraph has. Each request names all that it needs, so a new owner needs nothing rebuilt.

// maxInvokedText bounds each of the names and ids in such a request.
const maxInvokedText = 16 << 10

// invocation is one walk of an invoked graph.
type invocation struct {
	*pb.Invocation
	// around is the superstep of the task that has invoked it, and id that of the record which stands for it there.
	around *pendingStep
	caller records.Caller
	id     string
}

// ns is where its checkpoints are.
func (i invocation) ns() string { return cmp.Or(i.GetLastingNs(), i.GetNs()) }

// findInvocation checks that the asking task t, or a graph inside it, may make an invocation.
func (r *Run) findInvocation(t *task, named *pb.Invocation) (invocation, error) {
	caller, hasCaller := records.CallerOf(named.GetNs())
	_, lastingHasCaller := records.CallerOf(named.GetLastingNs())
	isLong := len(named.GetNs())+len(named.GetLastingNs()) > maxInvokedText
	isOwn := caller.NS == t.step.NS
	if !hasCaller || lastingHasCaller || isLong || isOwn && caller.TaskID != t.id {
		return invocation{}, fault.New(fault.InvalidArgument, "%.300q is no namespace inside the task", named.GetNs())
	}
	if len(records.Segments(named.GetNs())) > spec.MaxDepth {
		return invocation{}, fault.New(fault.LimitExceeded, "graphs nest deeper than the limit of %d", spec.MaxDepth)
	}
	found := invocation{Invocation: named, around: t.step, caller: caller, id: records.InvocationID(caller)}
	var err error
	if !isOwn {
		found.around, err = r.invokedStep(t, caller.NS, caller.Checkpoint)
	}
	return found, err
}

// invokedStep gives the superstep after a checkpoint of a graph inside t, which it reads if need be.
func (r *Run) invokedStep(t *task, ns string, checkpoint uint64) (*pendingStep, error) {
	if step := t.step.invoked[checkpoint]; step != nil && step.NS == ns {
		return step, nil
	}
	record, err := r.draft.Checkpoint(ns, checkpoint)
	if err != nil {
		return nil, err
	}
	if !record.GetInvoked() {
		return nil, fault.New(fault.NotFound,
			"no invoked graph has checkpoint %s in %.300q", records.Hex(checkpoint), ns)
	}
	step := &pendingStep{Place: attempt.Place{NS: ns, Checkpoint: record}, restored: true}
	step.Graph, err = r.draft.Version(record.GetGraph(), record.GetVersion())
	if err != nil {
		return nil, err
	}
	step.State, err = r.draft.Load(record)
	if err != nil {
		return nil, err
	}
	step.stored, err = r.draft.Tasks(record)
	if err != nil {
		return nil, err
	}
	step.hasRecords = len(step.stored) > 0
	r.keepInvoked(t, step)
	return step, nil
}

func (r *Run) keepInvoked(t *task, step *pendingStep) {
	if t.step.invoked == nil {
		t.step.invoked = map[uint64]*pendingStep{}
	}
	step.begunAt = r.env.Now
	t.step.invoked[step.Checkpoint.GetId()] = step
	r.hold(t.step, sizeOf(step.State))
}

func (r *Run) forgetInvoked(t *task, step *pendingStep) {
	if t.step.invoked[step.Checkpoint.GetId()] == step {
		delete(t.step.invoked, step.Checkpoint.GetId())
		r.hold(t.step, -sizeOf(step.State))
	}
}

func sizeOf(state *superstep.Checkpoint) int {
	values, sends := validate.SizeOf(state)
	return values + sends
}

// getInvoked answers with an invocation's newest checkpoint, or with nothing.
func (r *Run) getInvoked(t *task, named *pb.Invocation) (*pb.Reply, error) {
	found, err := r.findInvocation(t, named)
	if err != nil {
		return nil, err
	}
	if found.around.stored[found.id] == nil && found.GetLastingNs() == "" {
		return &pb.Reply{}, nil
	}
	record, err := r.draft.Newest(found.ns())
	if record == nil || records.IsBlank(record) {
		return &pb.Reply{}, err
	}
	step, err := r.invokedStep(t, found.ns(), record.GetId())
	if err != nil {
		return nil, err
	}
	step.begunAt = r.env.Now
	described := step.Invoked()
	described.Resumed = records.InvocationOf(found.ns(), record) == found.GetNs()
	if described.GetResumed() {
		r.emitCheckpoint(step, superstep.Plan(step.Graph, step.State))
	}
	if described.GetResumed() && len(described.GetPlan()) == 0 {
		r.forgetInvoked(t, step)
	}
	return &pb.Reply{Kind: &pb.Reply_Checkpoint{Checkpoint: described}}, nil
}

// putInvoked saves a checkpoint of an invoked graph.
func (r *Run) putInvoked(t *task, sent *pb.InvokedCheckpoint) (*pb.Reply, error) {
	found, err := r.findInvocation(t, sent.GetInvocation())
	if err != nil {
		return nil, err
	}
	step, err := r.repeatedCheckpoint(t, found, sent)
	if step == nil && err == nil {
		step, err = r.saveInvoked(t, found, sent)
	}
	if err != nil {
		return nil, err
	}
	saved := &pb.InvokedCheckpoint{Id: records.Hex(step.Checkpoint.GetId()), Plan: step.InvokedPlan()}
	return &pb.Reply{Kind: &pb.Reply_Checkpoint{Checkpoint: saved}}, nil
}

// repeatedCheckpoint gives nil unless a checkpoint has been saved already.
func (r *Run) repeatedCheckpoint(t *task, found invocation, sent *pb.InvokedCheckpoint) (*pendingStep, error) {
	if !t.mayRepeat || sent.GetAlias() == "" {
		return nil, nil
	}
	newest, err := r.draft.Newest(found.ns())
	if newest.GetAlias() != sent.GetAlias() {
		return nil, err
	}
	return r.invokedStep(t, found.ns(), newest.GetId())
}

func (r *Run) saveInvoked(t *task, found invocation, sent *pb.InvokedCheckpoint) (*pendingStep, error) {
	// With no parent, pieces quote the state of the asking task.
	parent := &pendingStep{Place: attempt.Place{State: superstep.Empty()}}
	reader := t.step.Reader()
	var err error
	if sent.GetParentId() != "" {
		parent, err = r.invokedStep(t, found.ns(), records.ParseHex(sent.GetParentId()))
		if err != nil {
			return nil, err
		}
		reader = parent.Reader()
	}
	g := parent.Graph
	if g == nil || sent.GetSpec() != nil {
		g, err = r.draft.CompileInvoked(t.step.Graph, sent.GetSpec())
		if err != nil {
			return nil, err
		}
	}
	state, err := validate.Invoked(g, sent, reader, parent.State, r.env.Limits)
	if err != nil {
		return nil, err
	}
	state.BuildOn(slices.Concat(records.Sources(parent.State), records.Sources(found.around.State)))

	record := &recordpb.Checkpoint{Alias: sent.GetAlias(), Notes: sent.GetNotes()}
	if found.GetLastingNs() != "" {
		record.Invocation = found.GetNs()
	}
	next := draft.Checkpoint{NS: found.ns(), Graph: g, Record: record, State: state, HasShape: r.shapes[g.Version]}
	var merged []records.Finished
	if state.Source == superstep.SourceLoop && parent.Graph != nil {
		merged = parent.finishedInWorker()
	}
	step := &pendingStep{Place: attempt.Place{Graph: g, NS: found.ns(), State: state}}
	step.Checkpoint = r.saveAfter(parent, next, merged)
	r.shapes[g.Version] = true
	r.forgetInvoked(t, parent)

	plan := superstep.Plan(g, state)
	r.emitCheckpoint(step, plan)
	if hasEnded := len(plan) == 0 && len(sent.GetNotes()) == 0; hasEnded {
		t.step.lastOutput = state.Values
		r.noteInvocation(t, found, step, taskDone)
	} else {
		r.keepInvoked(t, step)
		r.noteInvocation(t, found, step, taskUnfinished)
	}
	return step, nil
}

// noteInvocation brings the record that stands for an invocation up to date. step is the superstep that it is at.
func (r *Run) noteInvocation(t *task, found invocation, step *pendingStep, status recordpb.TaskStatus) {
	var open []*pb.Interrupt
	for _, id := range slices.Sorted(maps.Keys(step.stored)) {
		if step.stored[id].GetCaller() == "" {
			open = append(open, step.stored[id].GetInterrupts()...)
		}
	}
	record := found.around.stored[found.id]
	if record != nil && record.GetStatus() == status && len(record.GetInterrupts())+len(open) == 0 {
		return
	}
	if record == nil {
		record = &recordpb.Task{Caller: found.caller.TaskID, ChildNs: found.ns(), Invocation: true}
	}
	record.Name = step.Graph.Spec.GetRevision()
	record.Status = status
	record.Interrupts = open
	// It has one attempt, from its first checkpoint to its last.
	ended := attempt.Ended{Worker: t.worker, From: r.env.Now, To: r.env.Now, Suspended: status != taskDone}
	found.around.Note(record, ended)
	r.saveBeside(found.around, found.id, record)
}

// saveBeside stores the record of something that a worker has run itself.
func (r *Run) saveBeside(step *pendingStep, id string, record *recordpb.Task) {
	step.remember(id, record)
	r.saveRecord(step, id, record)
}
