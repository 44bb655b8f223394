package run

import (
	"cmp"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/attempt"
	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// nodeTask is one of a superstep's own tasks.
type nodeTask struct {
	task
	node *spec.Node
	// send is the task's position among the superstep's Sends, if one of them made it.
	send *uint32
	// result is nil until the task is done.
	result *superstep.Result
}

func newNodeTask(step *pendingStep, planned superstep.Task) *nodeTask {
	t := &nodeTask{
		task: newTask(step, records.TaskID(step.Checkpoint, planned), planned.Node),
		node: step.Graph.Nodes[planned.Node],
	}
	t.above = step.Above
	t.arg = planned.Arg
	if planned.Send != superstep.ByName {
		t.send = new(uint32(planned.Send))
	}
	return t
}

func (t *nodeTask) firstWork() work {
	switch {
	case t.record.GetHandled():
		return nodeCode{t}
	case t.node.Spec.GetTool() != nil:
		return toolStep{t}
	case t.node.Subgraph != nil:
		return &subgraph{nodeTask: t}
	case t.name == spec.Start:
		return entryNode{t}
	}
	return nodeCode{t}
}

// runningNode is the node whose code the task runs: its own, or its error handler.
func (t *nodeTask) runningNode() *spec.Node {
	if !t.record.GetHandled() {
		return t.node
	}
	return cmp.Or(t.step.Graph.Nodes[t.node.Spec.GetErrorHandler()], t.node)
}

func (t *nodeTask) runner() string { return t.runningNode().Spec.GetName() }

func (t *nodeTask) queue(namespace string) queues.Queue {
	return queueOfNode(&t.step.Place, namespace, t.runningNode())
}

func queueOfNode(place *attempt.Place, namespace string, node *spec.Node) queues.Queue {
	if node.Spec.GetHostedByName() {
		return queues.Queue{Namespace: namespace, Pool: node.Pool, Name: node.Spec.GetName()}
	}
	return place.Queue(namespace, node.Pool)
}

func (t *nodeTask) retryPolicies() []*pb.RetryPolicy { return t.runningNode().Spec.GetRetry() }

func (t *nodeTask) timeouts() *pb.Timeouts { return t.runningNode().Spec.GetTimeouts() }

func (t *nodeTask) blame(cause *pb.Error) *pb.Error {
	return attempt.BlameNode(t.step.Graph, t.runner(), t.record, cause)
}

func (t *nodeTask) hidden() bool { return t.name == spec.Start || t.node.Spec.GetHidden() }

func (t *nodeTask) output() []byte {
	if t.result == nil {
		return []byte("null")
	}
	return view.Writes(t.step.Graph, t.step.shown(), t.result.Writes)
}

// recordToSave adds a result that no worker sent as it is. That is put off until now, since most are never stored.
func (t *nodeTask) recordToSave() *recordpb.Task {
	if t.result != nil && t.record.GetUpdate() == nil {
		t.record.Update = &pb.Update{
			Writes: attempt.WireWrites(t.result.Writes),
			Goto:   t.result.Goto,
			Sends:  superstep.WireSends(t.result.Sends),
		}
	}
	return t.record
}

func (t *nodeTask) pause(r *Run, interrupts []*pb.Interrupt) {
	r.noteQuestions(t, interrupts)
	r.emitInterrupts(t)
	r.endTask(t, taskPaused)
}

func (t *nodeTask) sleep(r *Run, w work) { r.schedule(w) }

func (t *nodeTask) reportEnd(r *Run) {
	if t.record.GetStatus() == taskFailed {
		r.wrapUpBeside(t.step)
	}
	r.taskEnded(t)
}

func (t *nodeTask) stop(*Run) {}

// source is where a result came from.
type source int

const (
	computed source = iota
	// cached results come from the node's cache, or from the record of an earlier run.
	cached
)

func sourceOf(result *pb.TaskResult) source {
	if result.GetCached() {
		return cached
	}
	return computed
}

// takeStoredResult counts off a task that had ended before the superstep was started here.
func (r *Run) takeStoredResult(t *nodeTask) {
	t.result = records.ResultOf(t.name, t.id, t.record)
	if t.result != nil && r.takeover == nil && !t.record.GetToParent() {
		r.emitUpdate(t, cached)
	}
	r.taskEnded(t)
}

// origin is how the run has come by a result for a node.
type origin int

const (
	ownOutput origin = iota
	// sentToParent is a subgraph's command, whose messages LangGraph does not stream.
	sentToParent
)

// route takes a result that the run has made for a node, and has a worker run the node's routers if it has any.
func (r *Run) route(t *nodeTask, result *superstep.Result, from origin) {
	result.Writes = slices.Clone(result.Writes)
	for i := range result.Writes {
		result.Writes[i].Node = t.name
		result.Writes[i].Seed = reduce.Seed(t.id, i)
	}
	if from != sentToParent || !t.step.Graph.LangGraph {
		r.emitMessages(t, result.Writes)
	}
	if t.node.Spec.GetRouted() {
		r.schedule(&routers{nodeTask: t, given: result})
	} else {
		r.complete(t, result, computed)
	}
}

// complete follows the node's routes that are written in CEL, and ends its task as done.
func (r *Run) complete(t *nodeTask, result *superstep.Result, from source) {
	// An error handler's result, and one for the parent graph, take none of the node's own ways out.
	followsEdges := !t.record.GetHandled()
	toParent := t.record.GetToParent()
	if followsEdges && !toParent && len(t.node.Spec.GetRoutes()) > 0 {
		t.record.Update = nil // it is made again from the result
		if err := route.Follow(t.step.Graph, t.node, t.step.State.Values, result, r.env.MaxBytes); err != nil {
			r.failWithoutRetry(t, err)
			return
		}
	}
	if followsEdges {
		result.Node = t.name
	}
	t.result = result
	if !toParent {
		r.emitUpdate(t, from)
	}
	r.endTask(t, taskDone)
}

// entryNode is the work of a graph's entry node, which writes the input.
type entryNode struct{ *nodeTask }

func (w entryNode) start(r *Run) {
	result := &superstep.Result{Writes: w.step.State.Input}
	if w.step.isTop() {
		command := r.record.GetFirstCommand()
		result.Goto = command.GetGoto()
		result.Sends = superstep.SendsOf(command.GetSends())
	}
	r.route(w.nodeTask, result, ownOutput)
}

// nodeCode is the work of running a node, or its error handler, with its routers.
type nodeCode struct{ *nodeTask }

func (w nodeCode) start(r *Run) { r.enqueue(w) }

func (w nodeCode) grant(r *Run, claim dispatch.Claimed) {
	r.dispatcher.Grant(w.id, r.describeNode(w.nodeTask, pb.TaskKind_TASK_KIND_NODE, claim.Cached))
	r.emitStart(w, claim.ReadyAt)
}

func (r *Run) describeNode(t *nodeTask, kind pb.TaskKind, cachedVersions []uint64) *pb.Task {
	described := r.describe(t, kind)
	described.State = t.step.Values(cachedVersions)
	described.Turns = r.turns(t)
	if t.record.GetHandled() {
		described.Failure = t.record.GetError()
	}
	return described
}

func (w nodeCode) allowed() attempt.Results {
	return attempt.Update | attempt.UpdateToParent | attempt.Interrupt
}

func (w nodeCode) takeResult(r *Run, sent *pb.TaskResult) {
	update := cmp.Or(sent.GetUpdate(), sent.GetParent())
	w.record.Update = update
	w.record.ToParent = sent.GetParent() != nil
	result := resultOf(w.nodeTask, update)
	for i, write := range result.Writes {
		// A node that has invoked a graph often returns what that has stored.
		result.Writes[i].Value = write.Value.Nearest(w.step.lastOutput[write.Channel])
	}
	if sourceOf(sent) == computed {
		r.countWritten(w.nodeTask, result.Writes)
	}
	r.complete(w.nodeTask, result, sourceOf(sent))
}

func resultOf(t *nodeTask, update *pb.Update) *superstep.Result {
	return &superstep.Result{
		Writes: reduce.Writes(t.name, t.id, update.GetWrites()),
		Goto:   update.GetGoto(),
		Sends:  superstep.SendsOf(update.GetSends()),
	}
}

// routers is the work of running only a node's routers, on a result that the run has made for it.
type routers struct {
	*nodeTask
	given *superstep.Result
}

func (w *routers) start(r *Run) { r.enqueue(w) }

func (w *routers) queue(namespace string) queues.Queue {
	return w.step.QuickQueue(namespace, w.node.Pool)
}

func (w *routers) grant(r *Run, claim dispatch.Claimed) {
	described := r.describeNode(w.nodeTask, pb.TaskKind_TASK_KIND_ROUTE, claim.Cached)
	described.Writes = attempt.WireWrites(w.given.Writes)
	r.dispatcher.Grant(w.id, described)
}

func (w *routers) allowed() attempt.Results { return attempt.Update | attempt.Interrupt }

func (w *routers) takeResult(r *Run, sent *pb.TaskResult) {
	r.complete(w.nodeTask, attempt.Routed(w.given, w.name, w.id, sent.GetUpdate()), sourceOf(sent))
}
