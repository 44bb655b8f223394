package edit

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// save writes all that the edit changes.
func (e *Edit) save(next superstep.Transition) {
	top := e.from.Top()
	target := e.from.Target()
	e.draft.Create(e.request.GetThreadId())
	// These records sort after those of every earlier run, as if a run with this start id had written them.
	startID := e.draft.NewID()
	checkpoint, err := e.place(startID)
	if err != nil {
		e.fail(err)
		return
	}
	checkpoint.State = next.Checkpoint
	if decider := proto.CloneOf(e.request.GetDecider()); decider != nil {
		decider.Time = timestamppb.New(e.env.Now)
		checkpoint.Record.Decider = decider
	}
	checkpoint.Record.Merged = records.Summarise(e.done, nil, target.State.Values, next.Checkpoint.Values)
	if e.request.GetAsNode() == asCopy {
		// A copy stands beside its original.
		checkpoint.Record.Parent = target.Record.GetParent()
	}

	info := e.draft.Touch().GetInfo()
	if !e.leavesThread() {
		e.draft.KeepShape(top.Graph)
		e.kept.BuiltFrom = e.builtFrom
		e.draft.KeepSettings(startID, e.kept)
		info.Graph = top.Graph.Name
		info.Version = top.Graph.Version
		info.Cancelled = false
		info.Status = pb.ThreadStatus_THREAD_STATUS_IDLE
		if checkpoint.NS != "" || len(superstep.Plan(target.Graph, next.Checkpoint)) > 0 {
			info.Status = pb.ThreadStatus_THREAD_STATUS_PAUSED
		}
	}
	saved := e.draft.Save(checkpoint)
	e.saved = &pb.CheckpointRef{Ns: checkpoint.NS, Id: records.Hex(saved.GetId())}
	e.draft.AddReceipt(e.request.GetIdempotencyKey(), e.saved)
	e.end()
}

// leavesThread reports whether the edit only adds to the history of a nested graph that nothing waits for. A run has
// to name the edit's checkpoint to go on from it.
func (e *Edit) leavesThread() bool {
	from := e.from
	if from.LiveAbove {
		return from.HasReturned()
	}
	// In other graphs than LangGraph's, the edit takes the whole thread back to where the nested graph ran.
	return from.Past || len(from.Above()) > 0 && from.Top().Graph.LangGraph
}

// place prepares the levels above the edit's checkpoint, and says where that goes.
func (e *Edit) place(startID uint64) (draft.Checkpoint, error) {
	switch {
	case e.leavesThread():
	case e.from.Live || e.from.LiveAbove:
		e.reopenHolders(startID)
	default:
		return e.draft.Branch(e.from, startID, nil)
	}
	return e.from.Target().Successor(), nil
}

// reopenHolders has the tasks above a nested graph run again, and voids the questions that came from it. Those that
// they carry for other branches stay open.
func (e *Edit) reopenHolders(startID uint64) {
	var void map[string]bool
	for _, level := range slices.Backward(e.from.Above()) {
		for _, holder := range slices.Backward(level.Way.Holders) {
			if void == nil {
				void = map[string]bool{}
				for _, interrupt := range holder.Record.GetInterrupts() {
					void[interrupt.GetId()] = true
				}
			}
			record := reopened(holder.Record, void)
			record.ReopenedBy = startID
			e.draft.SaveTask(level.Record, startID, holder.ID, record, records.Sources(level.State))
		}
	}
}

// reopened is the record of a task that is to run again. It keeps its identity, its history and its answers.
func reopened(old *recordpb.Task, void map[string]bool) *recordpb.Task {
	isVoid := func(interrupt *pb.Interrupt) bool { return void[interrupt.GetId()] }
	return &recordpb.Task{
		ChildNs:    old.GetChildNs(),
		Interrupts: slices.DeleteFunc(slices.Clone(old.GetInterrupts()), isVoid),
		Answers:    old.GetAnswers(),
		Attempts:   old.GetAttempts(),
		Questions:  old.GetQuestions(),
		Retries:    old.GetRetries(),
		Caller:     old.GetCaller(),
		Name:       old.GetName(),
		Key:        old.GetKey(),
		Invocation: old.GetInvocation(),
		Usage:      old.GetUsage(),
	}
}
