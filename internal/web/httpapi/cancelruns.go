package httpapi

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// runSelection names runs by their status, or by their thread and their ids.
type runSelection struct {
	Status   string   `json:"status" jsonschema:"enum=pending,enum=running,enum=all"`
	ThreadID string   `json:"thread_id"`
	RunIDs   []string `json:"run_ids"`
}

func (s *runSelection) check() error {
	byStatus := s.Status != "" && s.ThreadID == "" && s.RunIDs == nil
	byID := s.Status == "" && s.ThreadID != "" && s.RunIDs != nil
	if !byStatus && !byID {
		return invalid("give either a status, or a thread_id with run_ids")
	}
	if len(s.RunIDs) > maxLimit {
		return invalid("run_ids may name at most %d runs", maxLimit)
	}
	return oneOf("status", s.Status, "pending", "running", "all")
}

func (s *runSelection) has(r *pb.Run) bool {
	return s.Status == "all" || s.Status == agentserver.StatusOf(r) || slices.Contains(s.RunIDs, r.GetId())
}

func (c *call) cancelRuns(body *runSelection) (_ none, err error) {
	if err := oneOf("action", c.query("action"), "interrupt", "rollback"); err != nil {
		return none{}, err
	}
	var cancelled int
	if body.ThreadID != "" {
		one := c.about(body.ThreadID, "")
		one.visibleThreads = c.visibleThreads
		cancelled, err = one.cancelOnThread(body)
	} else {
		cancelled, err = c.cancelByStatus(body)
	}
	if err == nil && cancelled == 0 {
		err = fault.New(fault.NotFound, "no run that is pending or running matches")
	}
	return none{}, err
}

func (c *call) cancelByStatus(wanted *runSelection) (total int, _ error) {
	metadata := jsontext.Object(c.visibleThreads.Required()...)
	// The busy ones come second, so as to find a thread whose delay ends during the first search.
	searches := []*pb.SearchThreadsRequest{
		{UnseenRuns: true, Metadata: metadata},
		{Status: pb.ThreadStatus_THREAD_STATUS_BUSY, Metadata: metadata},
	}
	for _, search := range searches {
		for t, err := range c.threads(search) {
			if err != nil {
				return total, err
			}
			if !c.visibleThreads.Matches(t.GetMetadata()) {
				continue
			}
			one := c.about(t.GetId(), "")
			one.visibleThreads = c.visibleThreads
			cancelled := 0
			err = one.authorizeIfGuarded(one.cancelOperation())
			if err == nil {
				cancelled, err = one.cancelOnThread(wanted)
			}
			if err != nil && !isOutOfReach(err) {
				return total, err
			}
			total += cancelled
		}
	}
	return total, nil
}

// cancelOnThread takes the active run last, so that none starts only because the one ahead of it was cancelled.
func (c *call) cancelOnThread(wanted *runSelection) (cancelled int, _ error) {
	if err := c.requireThread(); err != nil {
		return 0, err
	}
	var pending, running []string
	// A delayed run may be behind any number that have ended.
	for r, err := range c.runs(maxLimit) {
		switch {
		case err != nil:
			return 0, err
		case r.GetEndedAt() != nil || !wanted.has(r):
		case agentserver.StatusOf(r) == "pending":
			pending = append(pending, r.GetId())
		default:
			running = append(running, r.GetId())
		}
		c.hold.Release() // or a long history would count all that has been passed over
	}
	for _, id := range slices.Concat(pending, running) {
		stopped, err := c.stop(id)
		if err != nil {
			return cancelled, err
		}
		if stopped {
			cancelled++
		}
	}
	return cancelled, nil
}

// stop reports false for a run that has ended by itself.
func (c *call) stop(runID string) (stopped bool, _ error) {
	rollback := c.query("action") == "rollback"
	after, err := c.Coordinator.CancelRun(c.ctx, &pb.CancelRunRequest{
		Namespace: c.namespace,
		ThreadId:  c.threadID(),
		RunId:     runID,
		Rollback:  rollback,
		Filter:    c.visibleThreads.Text(),
	})
	c.hold.Bind()
	if rollback && fault.Is(err, fault.InvalidArgument) {
		return false, nil
	}
	return agentserver.StatusOf(after.GetRun()) == "interrupted", err
}
