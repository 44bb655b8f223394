package httpapi

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// stateReaders is how many states one search reads at once.
	stateReaders = 8
	// maxReplyBytes bounds the states, or the store's items, in one reply.
	maxReplyBytes = 256 << 20
)

type thread struct {
	ThreadID       string                 `json:"thread_id"`
	Metadata       dict                   `json:"metadata"`
	Status         string                 `json:"status" jsonschema:"enum=idle,enum=busy,enum=interrupted,enum=error"`
	Values         raw                    `json:"values"`
	Interrupts     map[string][]interrupt `json:"interrupts"`
	Error          *failure               `json:"error" jsonschema:"nullable"`
	CreatedAt      time.Time              `json:"created_at"`
	UpdatedAt      time.Time              `json:"updated_at"`
	StateUpdatedAt time.Time              `json:"state_updated_at"`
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
	unread := c.addError(t)
	return cmp.Or(err, unread)
}

// addError says why a thread's latest run failed, unless that run has been deleted.
func (c *call) addError(t *thread) error {
	if t.Status != "error" || t.runID == "" {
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

// retention is that of the threads which the API creates.
func (c *call) retention() *pb.Retention {
	if ttl := c.project.Settings().GetThreadTtl(); ttl != nil {
		return &pb.Retention{Ttl: ttl}
	}
	return nil
}

func (c *call) requireThread() error {
	_, err := c.findThread(c.threadID())
	return err
}

func (c *call) getThread(*none) (*thread, error) {
	if c.checked != nil {
		return c.wholeThread(c.checked, nil)
	}
	return c.wholeThread(c.findThread(c.threadID()))
}

type threadChange struct {
	Metadata dict `json:"metadata"`
	TTL      raw  `json:"ttl" jsonschema:"-"`
}

type threadCreation struct {
	threadChange
	ThreadID   string      `json:"thread_id"`
	IfExists   string      `json:"if_exists" jsonschema:"enum=raise,enum=do_nothing"`
	Supersteps []superstep `json:"supersteps"`
}

func (c *call) createThread(body *threadCreation) (*thread, error) {
	badChoice := oneOf("if_exists", body.IfExists, "raise", "do_nothing")
	badOption := refuseIfSet(map[string]raw{"ttl": body.TTL})
	if err := cmp.Or(badChoice, badOption); err != nil {
		return nil, err
	}
	if len(body.Supersteps) > maxLimit {
		return nil, invalid("a thread may start from at most %d supersteps", maxLimit)
	}
	put, err := c.Coordinator.PutThread(c.ctx, &pb.PutThreadRequest{
		Namespace:  c.namespace,
		ThreadId:   body.ThreadID,
		Metadata:   body.Metadata,
		Retention:  c.retention(),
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
	if err := refuseIfSet(map[string]raw{"ttl": body.TTL}); err != nil {
		return nil, err
	}
	put, err := c.Coordinator.PutThread(c.ctx, &pb.PutThreadRequest{
		Namespace: c.namespace,
		ThreadId:  c.threadID(),
		Metadata:  body.Metadata,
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
		Metadata:         body.metadata,
		Filter:           c.visibleThreads.Text(),
		WithholdSettings: c.guarded, // they may be another user's
	})
	return c.wholeThread(copied.GetThread(), err)
}

type threadFilter struct {
	Metadata pattern  `json:"metadata"`
	Values   pattern  `json:"values"`
	Status   string   `json:"status" jsonschema:"enum=idle,enum=busy,enum=interrupted,enum=error"`
	IDs      []string `json:"ids"`
}

// matching lists threads newest first, unless the filter names them.
func (c *call) matching(f threadFilter, batch uint32) iter.Seq2[*thread, error] {
	if err := oneOf("status", f.Status, slices.Sorted(maps.Keys(threadStatuses))...); err != nil {
		return listed[*thread](nil, err)
	}
	if len(f.IDs) > maxLimit {
		return listed[*thread](nil, invalid("ids may name at most %d threads", maxLimit))
	}
	// The index finds equal values, and an object or a list need only be contained.
	isNested := func(m jsontext.Member) bool { return m.Value[0] == '{' || m.Value[0] == '[' }
	scalars := slices.DeleteFunc(jsontext.Members(f.Metadata.text), isNested)
	// The coordinator walks the index of the last key, and a user's own threads are the shorter walk.
	indexed := merged(jsontext.Object(scalars...), jsontext.Object(c.visibleThreads.Required()...))
	found := paging.All(func(token string) ([]*pb.Thread, string, error) {
		page, err := c.Coordinator.SearchThreads(c.ctx, &pb.SearchThreadsRequest{
			Namespace: c.namespace, Status: threadStatuses[f.Status], Metadata: indexed, Limit: batch, PageToken: token,
		})
		batch = min(4*batch, maxLimit)
		return page.GetThreads(), page.GetNextPageToken(), err
	})
	if len(f.IDs) > 0 {
		ids := slices.Compact(slices.Sorted(slices.Values(f.IDs)))
		found = convert(listed(ids, nil), func(id string) (*pb.Thread, bool, error) {
			t, err := c.findThread(id)
			if fault.Is(err, fault.NotFound) {
				return nil, false, nil
			}
			return t, true, err
		})
	}
	return convert(found, func(t *pb.Thread) (*thread, bool, error) {
		shown := threadOf(t)
		hasStatus := f.Status == "" || f.Status == shown.Status
		keep := hasStatus && f.Metadata.in(shown.Metadata) && c.visibleThreads.Matches(shown.Metadata)
		if !keep || f.Values.empty() {
			return shown, keep, nil
		}
		withState, err := c.wholeThread(t, nil)
		return shown, err == nil && f.Values.in(withState.Values), err
	})
}

func (c *call) countThreads(body *threadFilter) (int, error) {
	return count(c.matching(*body, maxLimit))
}

type threadSearch struct {
	threadFilter
	pageRequest
	sortRequest
	Select  []string `json:"select"`
	Extract raw      `json:"extract" jsonschema:"-"`
}

func byUpdate(a, b *thread) int { return a.UpdatedAt.Compare(b.UpdatedAt) }

var threadOrders = map[string]func(a, b *thread) int{
	"thread_id":  func(a, b *thread) int { return cmp.Compare(a.ThreadID, b.ThreadID) },
	"status":     func(a, b *thread) int { return cmp.Compare(a.Status, b.Status) },
	"created_at": func(a, b *thread) int { return a.CreatedAt.Compare(b.CreatedAt) },
	"updated_at": byUpdate, "state_updated_at": byUpdate,
}

func (c *call) searchThreads(body *threadSearch) (found selection[*thread], err error) {
	if err := refuseIfSet(map[string]raw{"extract": body.Extract}); err != nil {
		return found, err
	}
	all := c.matching(body.threadFilter, body.batch())
	newestFirst := cmp.Or(body.SortBy, "created_at") == "created_at" && cmp.Or(body.SortOrder, "desc") == "desc"
	if len(body.IDs) > 0 || !newestFirst {
		all = sorted(body.sortRequest, threadOrders, all)
	}
	found.keys = body.Select
	found.entries, err = take(c, body.pageRequest, all)
	selectsState := slices.Contains(body.Select, "values") || slices.Contains(body.Select, "interrupts")
	if err == nil && (len(body.Select) == 0 || selectsState) {
		err = c.addStates(found.entries)
	}
	return found, err
}

func (c *call) addStates(threads []*thread) error {
	size := 0
	for some := range slices.Chunk(threads, stateReaders) {
		var readers errgroup.Group
		for _, t := range some {
			readers.Go(func() error { return c.addState(t) })
		}
		err := readers.Wait()
		for _, t := range some {
			size += len(t.Values)
		}
		err = cmp.Or(err, checkReplySize(size))
		if err != nil {
			return err
		}
	}
	return nil
}

func checkReplySize(size int) error {
	if size > maxReplyBytes {
		return fault.New(fault.LimitExceeded,
			"the reply would be over the limit of %d bytes; ask for a lower limit", maxReplyBytes)
	}
	return nil
}
