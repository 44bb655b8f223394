package httpapi

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// agentTask is what A2A calls a task: a run that has input, with the runs that have continued it after its pauses.
// Those may have been started in any way, so a person can answer in the console.
type agentTask struct {
	// call is about the task's thread.
	*call
	agent *a2aServer
	// first is the id of its first run.
	first string
	last  *pb.Run
	// dropped is set if the last run paused, and the thread no longer waits there.
	dropped bool
}

func (t *agentTask) TaskInfo() a2a.TaskInfo {
	return a2a.TaskInfo{TaskID: a2a.TaskID(t.threadID() + ":" + t.first), ContextID: t.threadID()}
}

const paused = pb.RunStatus_RUN_STATUS_PAUSED

var taskStates = map[pb.RunStatus]a2a.TaskState{
	pb.RunStatus_RUN_STATUS_QUEUED:    a2a.TaskStateSubmitted,
	pb.RunStatus_RUN_STATUS_RUNNING:   a2a.TaskStateWorking,
	pb.RunStatus_RUN_STATUS_SUCCEEDED: a2a.TaskStateCompleted,
	pb.RunStatus_RUN_STATUS_FAILED:    a2a.TaskStateFailed,
	pb.RunStatus_RUN_STATUS_CANCELLED: a2a.TaskStateCanceled,
	rolledBack:                        a2a.TaskStateCanceled,
	paused:                            a2a.TaskStateInputRequired,
}

func (t *agentTask) state() a2a.TaskState {
	if t.dropped {
		return a2a.TaskStateCanceled
	}
	return taskStates[t.last.GetStatus()]
}

// readThread gives a call about a thread that the user may read.
func (s *a2aServer) readThread(id string) (*call, *pb.Thread, error) {
	c := s.about(id, "")
	if err := c.authorizeIfGuarded(c.threadOperation("read", nil)); err != nil {
		return nil, nil, err
	}
	found, err := c.findThread(id)
	if c.visibleThreads != nil {
		c.checked = found
	}
	return c, found, err
}

func (s *a2aServer) beginsTask(r *pb.Run) bool {
	return r.GetHasInput() && agentserver.NoteOf(r).Assistant == s.assistant.GetId()
}

// tasksOf lists the assistant's tasks in a thread, newest first.
func (s *a2aServer) tasksOf(c *call, thread *pb.Thread) iter.Seq2[*agentTask, error] {
	// later is how things stand after the run that follows the one at hand.
	var later *agentTask
	laterHasInput := false
	return convert(c.runs(taskPage), func(r *pb.Run) (*agentTask, bool, error) {
		t := &agentTask{call: c, agent: s, first: r.GetId(), last: r}
		switch {
		case r.GetStatus() != paused:
		case later == nil:
			// The thread was read first, so it may be from before this run's end.
			isCurrent := !thread.GetUpdatedAt().AsTime().Before(r.GetEndedAt().AsTime())
			t.dropped = isCurrent && thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_IDLE
		case laterHasInput:
			t.dropped = true
		default:
			t.last = later.last
			t.dropped = later.dropped
		}
		// One that has yet to take effect, or ended before it did, has left the thread as it was.
		if r.GetStatus() == pb.RunStatus_RUN_STATUS_RUNNING || r.GetCheckpointId() != "" {
			later = t
			laterHasInput = r.GetHasInput()
		}
		return t, s.beginsTask(r), nil
	})
}

// taskPage is how many runs are read at a time, and how many tasks a list gives by default.
const taskPage = 50

func (s *a2aServer) findTask(id a2a.TaskID) (*agentTask, error) {
	missing := fault.New(fault.NotFound, "there is no task %.300q", id)
	cut := strings.LastIndex(string(id), ":")
	if cut <= 0 {
		return nil, missing
	}
	c, thread, err := s.readThread(string(id[:cut]))
	var first *pb.Run
	if err == nil {
		first, err = c.about(thread.GetId(), string(id[cut+1:])).findRun()
		err = c.orHidden(err)
	}
	switch {
	case fault.Is(err, fault.NotFound), err == nil && !s.beginsTask(first):
		return nil, missing
	case err != nil:
		return nil, err
	case first.GetStatus() != paused:
		return &agentTask{call: c, agent: s, first: first.GetId(), last: first}, nil
	}
	for t, err := range s.tasksOf(c, thread) {
		if err != nil || t.first == first.GetId() {
			return t, c.orHidden(err)
		}
	}
	return nil, missing
}

func (t *agentTask) await() error {
	ended, err := t.join(t.last)
	t.last = ended.run
	return err
}

// cancel stops the task's run, or closes the superstep at which it has paused.
func (t *agentTask) cancel() error {
	if err := t.authorizeIfGuarded(t.cancelOperation()); err != nil {
		return err
	}
	if t.last.GetEndedAt() == nil {
		after, err := t.Coordinator.CancelRun(t.ctx, &pb.CancelRunRequest{
			Namespace: t.namespace,
			ThreadId:  t.threadID(),
			RunId:     t.last.GetId(),
			Filter:    t.visibleThreads.Text(),
		})
		if err != nil {
			return err
		}
		t.last = after.GetRun()
	}
	if t.state() == a2a.TaskStateInputRequired {
		_, err := t.Coordinator.UpdateState(t.ctx, &pb.UpdateStateRequest{
			Namespace: t.namespace,
			ThreadId:  t.threadID(),
			AsNode:    "__end__",
			Filter:    t.writeFilter(),
		})
		t.dropped = true
		return err
	}
	if t.state() != a2a.TaskStateCanceled {
		return a2a.NewError(a2a.ErrTaskNotCancelable, "the task has ended")
	}
	return nil
}

// maxTaskPage is the protocol's limit.
const maxTaskPage = 100

func (s *a2aServer) listTasks(request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	size := cmp.Or(request.PageSize, taskPage)
	offset, err := strconv.Atoi(cmp.Or(request.PageToken, "0"))
	if err != nil || offset < 0 || size < 1 || size > maxTaskPage {
		return nil, invalid("pageSize must be from 1 to %d, and pageToken one that a list has given", maxTaskPage)
	}
	tasks, err := s.latestTasks(request.ContextID)
	if err != nil {
		return nil, err
	}
	tasks = slices.DeleteFunc(tasks, func(t *agentTask) bool {
		tooOld := request.StatusTimestampAfter != nil && t.changedAt().Before(*request.StatusTimestampAfter)
		return tooOld || request.Status != a2a.TaskStateUnspecified && request.Status != t.state()
	})
	slices.SortStableFunc(tasks, func(a, b *agentTask) int { return b.changedAt().Compare(a.changedAt()) })
	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, TotalSize: len(tasks), PageSize: size}
	tasks = tasks[min(offset, len(tasks)):]
	if len(tasks) > size {
		tasks = tasks[:size]
		page.NextPageToken = strconv.Itoa(offset + size)
	}
	for _, t := range tasks {
		shown, err := t.show(cmp.Or(request.HistoryLength, new(0)))
		if fault.Is(err, fault.NotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !request.IncludeArtifacts {
			shown.Artifacts = nil
		}
		page.Tasks = append(page.Tasks, shown)
	}
	return page, nil
}

// latestTasks gives up to maxLimit tasks of a context, or else of the assistant's threads that changed last.
func (s *a2aServer) latestTasks(contextID string) (tasks []*agentTask, _ error) {
	ids := listed([]string{contextID}, nil)
	if contextID == "" {
		ids = s.contexts()
	}
	threads := 0
	for id, err := range ids {
		threads++
		if err != nil || threads > maxLimit {
			return tasks, err
		}
		c, thread, err := s.readThread(id)
		if fault.Is(err, fault.NotFound) || contextID == "" && isOutOfReach(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for t, err := range s.tasksOf(c, thread) {
			if err != nil || len(tasks) == maxLimit {
				return tasks, err
			}
			tasks = append(tasks, t)
		}
	}
	return tasks, nil
}

// contexts lists the ids of the assistant's threads that the user may find, by their last change.
func (s *a2aServer) contexts() iter.Seq2[string, error] {
	c := s.about("", "")
	filter := threadFilter{}
	err := filter.Metadata.UnmarshalJSON(encode(fields{"assistant_id": s.assistant.GetId()}))
	if err == nil && c.guarded {
		err = c.authorizeThreadSearch(&filter, pageRequest{Limit: maxLimit})
	}
	search, _, badFilter := c.indexSearch(filter)
	if err := cmp.Or(err, badFilter); err != nil {
		return listed[string](nil, err)
	}
	search.Order = pb.ThreadOrder_THREAD_ORDER_UPDATED
	search.Limit = taskPage
	return convert(c.matching(filter, search), func(t *thread) (string, bool, error) { return t.ThreadID, true, nil })
}
