package httpapi

import (
	"cmp"
	"time"

	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type thread struct {
	ThreadID       string                   `json:"thread_id"`
	Metadata       dict                     `json:"metadata"`
	Status         string                   `json:"status" jsonschema:"enum=idle,enum=busy,enum=interrupted,enum=error"`
	Values         raw                      `json:"values"`
	Interrupts     map[string][]interrupt   `json:"interrupts"`
	Error          *failure                 `json:"error" jsonschema:"nullable"`
	CreatedAt      time.Time                `json:"created_at"`
	UpdatedAt      time.Time                `json:"updated_at"`
	StateUpdatedAt time.Time                `json:"state_updated_at"`
	TTL            *lifetimeStatus          `json:"ttl,omitempty"`
	Extracted      dict                     `json:"extracted,omitempty"`
	Usage          []agentserver.ModelUsage `json:"usage,omitempty"`
	// runID is the thread's active run, or else its latest.
	runID string
}

var threadStatuses = map[string]pb.ThreadStatus{
	"idle": pb.ThreadStatus_THREAD_STATUS_IDLE, "busy": pb.ThreadStatus_THREAD_STATUS_BUSY,
	"interrupted": pb.ThreadStatus_THREAD_STATUS_PAUSED, "error": pb.ThreadStatus_THREAD_STATUS_FAILED,
}

// threadOf leaves out what is in the thread's state.
func threadOf(t *pb.Thread) *thread {
	shown := &thread{
		ThreadID:       t.GetId(),
		Metadata:       t.GetMetadata(),
		Values:         raw("{}"),
		Interrupts:     map[string][]interrupt{},
		CreatedAt:      t.GetCreatedAt().AsTime(),
		UpdatedAt:      t.GetUpdatedAt().AsTime(),
		StateUpdatedAt: t.GetUpdatedAt().AsTime(),
		Usage:          agentserver.UsageOf(t.GetUsage()),
		runID:          t.GetRunId(),
	}
	for name, status := range threadStatuses {
		if status == t.GetStatus() {
			shown.Status = name
		}
	}
	return shown
}

func (c *call) addState(t *thread) error {
	read, err := c.Coordinator.GetState(c.ctx, &pb.GetStateRequest{Namespace: c.namespace, ThreadId: t.ThreadID})
	if err != nil {
		return err
	}
	dialect, err := c.dialect(t.ThreadID, read.GetState().GetGraph(), read.GetState().GetVersion())
	t.Values = dialect.State(read.GetState().GetValues())
	for _, task := range read.GetState().GetTasks() {
		if len(task.GetInterrupts()) > 0 {
			t.Interrupts[task.GetId()] = interruptsOf(dialect, task.GetInterrupts())
		}
	}
	unread := c.addError(t, read.GetState())
	return cmp.Or(err, unread)
}

// addError says why a thread's latest run failed, unless that run has been deleted. An imported thread has no run, so
// its tasks say why.
func (c *call) addError(t *thread, state *pb.State) error {
	if t.Status != "error" {
		return nil
	}
	if t.runID == "" {
		t.Error = failureOrNull(fault.OfTasks(state.GetTasks()))
		return nil
	}
	found, err := c.Coordinator.GetRun(c.ctx, &pb.GetRunRequest{
		Namespace: c.namespace,
		ThreadId:  t.ThreadID,
		RunId:     t.runID,
	})
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	t.Error = failureOrNull(found.GetRun().GetError())
	return err
}

func (c *call) wholeThread(t *pb.Thread, err error) (*thread, error) {
	if err != nil {
		return nil, err
	}
	shown := threadOf(t)
	return shown, c.addState(shown)
}

// findThread takes a thread that the user may not see for one that does not exist.
func (c *call) findThread(id string) (*pb.Thread, error) {
	found, err := c.Coordinator.GetThread(c.ctx, &pb.GetThreadRequest{Namespace: c.namespace, ThreadId: id})
	if err == nil && !c.visibleThreads.Matches(found.GetThread().GetMetadata()) {
		return nil, fault.NoThread(id)
	}
	return found.GetThread(), err
}

// writeFilter makes a write need its thread, and be one that the user may make.
func (c *call) writeFilter() []byte {
	if c.visibleThreads == nil {
		return []byte("{}")
	}
	return c.visibleThreads.Text()
}

func (c *call) requireThread() error {
	_, err := c.findThread(c.threadID())
	return err
}

func (c *call) getThread(*none) (*thread, error) {
	err := oneOf("include", c.query("include"), "ttl")
	found := c.checked
	if err == nil && found == nil {
		found, err = c.findThread(c.threadID())
	}
	shown, err := c.wholeThread(found, err)
	if err == nil && c.query("include") == "ttl" {
		shown.TTL = lifetimeOf(found)
	}
	return shown, err
}

type threadChange struct {
	Metadata dict      `json:"metadata"`
	TTL      *lifetime `json:"ttl"`
}

func (b *threadChange) check() error { return b.TTL.check() }

type threadCreation struct {
	threadChange
	ThreadID   string      `json:"thread_id"`
	IfExists   string      `json:"if_exists" jsonschema:"enum=raise,enum=do_nothing"`
	Supersteps []superstep `json:"supersteps"`
}

func (c *call) createThread(body *threadCreation) (*thread, error) {
	if err := oneOf("if_exists", body.IfExists, "raise", "do_nothing"); err != nil {
		return nil, err
	}
	if len(body.Supersteps) > maxLimit {
		return nil, invalid("a thread may start from at most %d supersteps", maxLimit)
	}
	put, err := c.Coordinator.PutThread(c.ctx, &pb.PutThreadRequest{
		Namespace:  c.namespace,
		ThreadId:   body.ThreadID,
		Metadata:   body.Metadata,
		Retention:  body.TTL.over(c.retention()),
		CreateOnly: true,
	})
	if err == nil && len(body.Supersteps) > 0 {
		return c.seed(put.GetThread(), body.Supersteps)
	}
	if !fault.Is(err, fault.AlreadyExists) || body.IfExists != "do_nothing" {
		return threadOf(put.GetThread()), err
	}
	existing, unread := c.existingThread(body.ThreadID)
	if fault.Is(unread, fault.NotFound) {
		return nil, err // the id is another user's
	}
	// The request that this one repeats may not have made all its edits. Their keys keep any from being made twice.
	isRepeat := c.key != "" && body.ThreadID == c.newID("thread")
	if unread == nil && isRepeat && len(body.Supersteps) > 0 {
		if _, err := c.edit(existing, nil, body.Supersteps); err != nil {
			return nil, err
		}
		existing, unread = c.findThread(body.ThreadID)
	}
	return c.wholeThread(existing, unread)
}

// existingThread finds the thread that a creation has run into. Returning it is a read.
func (c *call) existingThread(id string) (*pb.Thread, error) {
	if c.guarded {
		read := operation{resource: "threads", action: "read", value: fields{"thread_id": id}}
		if err := c.authorize(read); err != nil {
			return nil, err
		}
	}
	return c.findThread(id)
}

func (c *call) patchThread(body *threadChange) (*thread, error) {
	var retention *pb.Retention
	if body.TTL != nil {
		found, err := c.findThread(c.threadID())
		if err != nil {
			return nil, err
		}
		retention = body.TTL.over(found.GetRetention())
	}
	put, err := c.Coordinator.PutThread(c.ctx, &pb.PutThreadRequest{
		Namespace: c.namespace,
		ThreadId:  c.threadID(),
		Metadata:  body.Metadata,
		Retention: retention,
		Filter:    c.writeFilter(),
	})
	return c.wholeThread(put.GetThread(), err)
}

// deleteThread goes on past any other error, since a damaged thread can still be deleted.
func (c *call) deleteThread(*none) (none, error) {
	err := c.requireThread()
	if !fault.Is(err, fault.NotFound) {
		_, err = c.Coordinator.DeleteThread(c.ctx, &pb.DeleteThreadRequest{
			Namespace: c.namespace,
			ThreadId:  c.threadID(),
			Filter:    c.visibleThreads.Text(),
		})
	}
	return none{}, err
}

// threadCopy holds what the project's auth has chosen for a copy. A client gives none of it.
type threadCopy struct {
	id       string
	metadata dict
}

func (*threadCopy) readURL(*call) {}

func (c *call) copyThread(body *threadCopy) (*thread, error) {
	copied, err := c.Coordinator.CopyThread(c.ctx, &pb.CopyThreadRequest{
		Namespace:        c.namespace,
		ThreadId:         c.threadID(),
		NewThreadId:      body.id,
		IdempotencyKey:   c.keyFor("copy"),
		Metadata:         body.metadata,
		Filter:           c.visibleThreads.Text(),
		WithholdSettings: c.guarded, // they may be another user's
	})
	return c.wholeThread(copied.GetThread(), err)
}
