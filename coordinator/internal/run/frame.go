package run

import (
	"cmp"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/sidetask"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// frame walks one graph, the run's own or a subgraph, one superstep at a time.
type frame struct {
	// generation stands for the run, and for the attempts of the tasks above the frame.
	generation uint64
	closed     bool
	// drained says that the frame is to pause instead of starting its superstep.
	drained bool

	// The rest is about the current superstep.
	step       *pendingStep
	plan       []superstep.Task
	tasks      []*nodeTask
	reductions reductions
	startedAt  time.Time
}

// pendingStep is what the tasks and calls of one superstep share.
type pendingStep struct {
	attempt.Place
	// open counts the superstep's own tasks that have not ended.
	open int
	// stored holds the records that were read from the store, and those of the calls that have ended.
	stored map[string]*recordpb.Task
	// failed says that a task of a LangGraph program has failed for good.
	failed bool
	// stopped says that a task has ended with no result to merge.
	stopped bool
	// restored says that the superstep may have begun under another run or another owner.
	restored bool
	// invoked holds, by checkpoint, the supersteps that are under way in the graphs which its tasks have invoked.
	// lastOutput is the state in which the latest of those graphs ended.
	invoked    map[uint64]*pendingStep
	lastOutput superstep.Values
	// begunAt is set for one of those supersteps.
	begunAt time.Time
	// lastInput holds, by channel, the large values that the latest graph inside the superstep was given.
	lastInput superstep.Values
	// lastResult is the latest large result of a call, or nil.
	lastResult *value.Value
	// hasRecords says that some records of its tasks are in the store.
	hasRecords bool
	// merged says that the next checkpoint has been saved, so no record is needed any more.
	merged      bool
	resultBytes int
	heldBytes   int64
	// shelved refers to the values that State lacks while the run only waits for workers.
	shelved []*recordpb.Value
}

// reductions is how far workers have got with the authors' reducers of a superstep.
type reductions struct {
	pending sidetask.Pending
	values  superstep.Values
	err     error
}

// outcome is how a frame ended.
type outcome struct {
	// err is set on failure. Otherwise the frame paused or finished.
	err        *pb.Error
	paused     bool
	interrupts []*pb.Interrupt
	// values is the state, with the writes of finished tasks if the frame paused.
	values superstep.Values
	// command is set if a task sent one to the parent graph.
	command *pb.Update
}

func (s *pendingStep) isTop() bool { return s.NS == "" }

// remember keeps the record of a call that has ended, for when it is made again.
func (s *pendingStep) remember(id string, record *recordpb.Task) {
	if s.stored == nil {
		s.stored = map[string]*recordpb.Task{}
	}
	s.stored[id] = record
}

// newFrame makes a frame that stands at a checkpoint. Start it with acceptInput or continueFrame.
func newFrame(place attempt.Place, generation uint64) *frame {
	return &frame{generation: generation, step: &pendingStep{Place: place}}
}

func (r *Run) newTopFrame(g *spec.Graph, checkpoint *recordpb.Checkpoint, state *superstep.Checkpoint) *frame {
	r.top = newFrame(attempt.Place{Graph: g, Checkpoint: checkpoint, State: state, Limit: r.topLimit(g)}, r.startID())
	return r.top
}

func (r *Run) topLimit(g *spec.Graph) uint32 {
	return cmp.Or(r.request().GetRecursionLimit(), g.Spec.GetRecursionLimit(), spec.DefaultRecursionLimit)
}

// acceptInput starts a frame on new input. It returns warnings about keys that the graph does not take.
func (r *Run) acceptInput(f *frame, input []reduce.Write) (warnings []string) {
	f.step.Stop = superstep.Stop(f.step.State, f.step.Limit)
	next, warnings := superstep.Accept(f.step.Graph, f.step.State, input)
	r.saveCheckpoint(f, next, nil)
	r.startUnlessDrained(f)
	return warnings
}

// continueFrame starts a frame from the stored checkpoint at which it stands.
func (r *Run) continueFrame(f *frame) error {
	checkpoint := f.step.Checkpoint
	pending, err := r.draft.Pending(checkpoint, r.startID())
	if err != nil {
		return err
	}
	state := f.step.State
	f.step.Stop = checkpoint.GetStop()
	if checkpoint.GetGeneration() != f.generation {
		// Another run or attempt saved it. This one gets a new recursion limit, and forgets the channels that last
		// for only one run.
		f.step.Stop = superstep.Stop(state, f.step.Limit)
		state = superstep.Forget(f.step.Graph, state)
	}
	r.moveFrame(f, checkpoint, state)
	f.step.stored = pending.Tasks
	f.step.restored = true
	f.step.hasRecords = len(pending.Tasks) > 0

	if r.takeover != nil {
		r.startSuperstep(f)
		r.restoreCalls(f, pending.Calls)
		return nil
	}
	r.emitValues(f.step)
	if f.step.Graph.LangGraph {
		r.emitCheckpoint(f.step, f.plan)
	}
	r.startUnlessDrained(f)
	return nil
}

// saveCheckpoint saves the checkpoint that follows the frame's, and moves the frame to it. merged is nil for new input.
func (r *Run) saveCheckpoint(f *frame, state *superstep.Checkpoint, merged []records.Finished) {
	step := f.step
	record := &recordpb.Checkpoint{Generation: f.generation, Stop: step.Stop}
	saved := r.saveAfter(step, draft.Checkpoint{NS: step.NS, Graph: step.Graph, Record: record, State: state}, merged)
	r.moveFrame(f, saved, state)
	r.emitCheckpoint(f.step, f.plan)
}

// saveAfter saves a checkpoint that follows a superstep's own. Unless it holds new input, it takes over from the
// records of the tasks, which have been merged into it.
func (r *Run) saveAfter(step *pendingStep, next draft.Checkpoint, merged []records.Finished) *recordpb.Checkpoint {
	record := next.Record
	record.Parent = step.Checkpoint.GetId()
	record.RunId = r.rawID
	if r.request().GetBriefHistory() {
		record.Brief = &recordpb.Brief{Parent: record.GetParent()}
		if earlier := step.Checkpoint.GetBrief(); earlier != nil && record.GetParent() > r.startID() {
			record.Brief = earlier
		}
	}
	if next.State.Source != superstep.SourceLoop {
		return r.draft.Save(next)
	}
	step.merged = true
	record.Merged = records.Summarise(merged, step.stored, step.State.Values, next.State.Values)
	switch stepID := records.StepID(step.Checkpoint); {
	case !step.hasRecords:
	case stepID > r.startID():
		r.draft.DropTasks(stepID)
	default:
		r.record.MergedAfter = append(r.record.MergedAfter, stepID)
		r.changed = true
	}
	return r.draft.Save(next)
}

// finished lists the frame's tasks, which all have results.
func (f *frame) finished() []records.Finished {
	tasks := make([]records.Finished, len(f.tasks))
	for i, t := range f.tasks {
		tasks[i] = records.Finished{ID: t.id, Record: t.record}
		if t.name != spec.Start {
			tasks[i].Writes = t.result.Writes
		}
	}
	return tasks
}

// moveFrame puts a frame at a checkpoint, and plans the superstep that follows it.
func (r *Run) moveFrame(f *frame, checkpoint *recordpb.Checkpoint, state *superstep.Checkpoint) {
	r.dropHeld(f.step)
	place := f.step.Place
	place.Checkpoint = checkpoint
	place.State = state
	f.step = &pendingStep{Place: place}
	f.plan = superstep.Plan(place.Graph, state)
	f.reductions = reductions{}
	values, sends := validate.SizeOf(state)
	r.hold(f.step, values+sends)
}

// hold counts bytes that stay in memory until a superstep is over.
func (r *Run) hold(step *pendingStep, bytes int) {
	step.heldBytes += int64(bytes)
	r.heldBytes += int64(bytes)
}

func (r *Run) dropHeld(step *pendingStep) {
	r.heldBytes -= step.heldBytes
	step.heldBytes = 0
}

// endFrame passes a frame's outcome to the task that it runs for, or ends the run with it.
func (r *Run) endFrame(f *frame, result outcome) {
	r.closeFrame(f)
	step := f.step
	if !step.isTop() {
		r.active[step.Above[0]].(nestedWork).frameEnded(r, step, result)
		return
	}
	if result.command != nil {
		result.err = fault.New(fault.InvalidUpdate,
			"a node of graph %q sent a command to its parent graph, but there is none", step.Graph.Name).Detail
	}
	asksNothing := result.paused && result.err == nil && len(result.interrupts) == 0
	if !asksNothing || r.atBreakpoint {
		r.record.Info.Drained = ""
	}
	if asksNothing && r.record.GetInfo().GetDrained() == "" {
		r.emitBreakpoint(step)
	}
	r.finish(result)
}

func (r *Run) closeFrame(f *frame) {
	f.closed = true
	delete(r.frames, f.step.NS)
	r.dropHeld(f.step)
}

// abortFrame stops a frame whose outcome nobody wants.
func (r *Run) abortFrame(f *frame) {
	r.closeFrame(f)
	for _, t := range f.tasks {
		r.abortTask(t.id)
	}
	r.sideTasks.Cancel(f.reductions.pending)
}
