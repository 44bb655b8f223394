package httpapi

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type run struct {
	RunID             string    `json:"run_id"`
	ThreadID          string    `json:"thread_id"`
	AssistantID       string    `json:"assistant_id"`
	Status            string    `json:"status" jsonschema:"enum=pending,enum=running,enum=success,enum=error,enum=interrupted"` //nolint:lll // a tag cannot be broken
	Metadata          dict      `json:"metadata"`
	MultitaskStrategy string    `json:"multitask_strategy"`
	CreatedAt         time.Time `json:"created_at"`
	UpdatedAt         time.Time `json:"updated_at"`

	Usage []modelUsage `json:"usage,omitempty"`
}

const rolledBack = pb.RunStatus_RUN_STATUS_ROLLED_BACK

var runStatuses = map[pb.RunStatus]string{
	pb.RunStatus_RUN_STATUS_QUEUED:    "pending",
	pb.RunStatus_RUN_STATUS_RUNNING:   "running",
	pb.RunStatus_RUN_STATUS_FAILED:    "error",
	pb.RunStatus_RUN_STATUS_SUCCEEDED: "success",
	pb.RunStatus_RUN_STATUS_PAUSED:    "success",
	pb.RunStatus_RUN_STATUS_CANCELLED: "interrupted",
	rolledBack:                        "interrupted",
}

// refusalIn gives nil unless a run has paused again because an answer did not fit. To clients it has then failed.
func refusalIn(r *pb.Run) *pb.Error { return resume.Refusal(r.GetInterrupts()) }

func errorOf(r *pb.Run) *pb.Error { return cmp.Or(r.GetError(), refusalIn(r)) }

func statusName(r *pb.Run) string {
	if refusalIn(r) != nil {
		return "error"
	}
	return runStatuses[r.GetStatus()]
}

func runOf(r *pb.Run) run {
	kept := noteOf(r)
	return run{
		RunID:             r.GetId(),
		ThreadID:          r.GetThreadId(),
		AssistantID:       cmp.Or(kept.Assistant, defaultID(r.GetGraph())),
		Status:            statusName(r),
		Usage:             usageOf(r.GetUsage()),
		Metadata:          r.GetMetadata(),
		MultitaskStrategy: cmp.Or(kept.Strategy, "enqueue"),
		CreatedAt:         r.GetCreatedAt().AsTime(),
		UpdatedAt:         cmp.Or(r.GetEndedAt(), r.GetCreatedAt()).AsTime(),
	}
}

// locate names a run in the reply's headers. With a way to rejoin it, it says where to reconnect.
func (c *call) locate(r *pb.Run, rejoin string) {
	path := "/threads/" + url.PathEscape(r.GetThreadId()) + "/runs/" + r.GetId()
	c.w.Header().Set("Content-Location", path)
	if r.GetTemporary() {
		c.w.Header().Set("Content-Location", "/runs/"+r.GetId())
	}
	if rejoin != "" {
		c.w.Header().Set("Location", path+rejoin)
	}
}

// createRun records every mode, for whoever joins the run.
func (c *call) createRun(body *runCreation) (run, error) {
	started, err := c.start(body, everyMode...)
	if err == nil {
		c.locate(started, "")
	}
	return runOf(started), err
}

// findRun takes a run that was rolled back for one that was deleted.
func (c *call) findRun() (*pb.Run, error) {
	found, err := c.Coordinator.GetRun(c.ctx, &pb.GetRunRequest{
		Namespace: c.namespace,
		ThreadId:  c.threadID(),
		RunId:     c.runID(),
	})
	if found.GetRun().GetStatus() == rolledBack {
		return nil, fault.New(fault.NotFound, "run %s was rolled back", c.runID())
	}
	return found.GetRun(), err
}

func (c *call) getRun(*none) (run, error) {
	found, err := c.findRun()
	return runOf(found), err
}

func (c *call) deleteRun(*none) (none, error) {
	_, err := c.Coordinator.DeleteRun(c.ctx, &pb.DeleteRunRequest{
		Namespace: c.namespace,
		ThreadId:  c.threadID(),
		RunId:     c.runID(),
		Filter:    c.visibleThreads.Text(),
	})
	return none{}, err
}

// runs lists the thread's runs, newest first.
func (c *call) runs(batch uint32) iter.Seq2[*pb.Run, error] {
	return where(paging.All(func(token string) ([]*pb.Run, string, error) {
		page, err := c.Coordinator.ListRuns(c.ctx, &pb.ListRunsRequest{
			Namespace: c.namespace,
			ThreadId:  c.threadID(),
			Limit:     batch,
			PageToken: token,
		})
		return page.GetRuns(), page.GetNextPageToken(), err
	}), func(r *pb.Run) bool { return r.GetStatus() != rolledBack })
}

func (c *call) listRuns(*none) (found selection[run], _ error) {
	limit, badLimit := c.queryNumber("limit")
	offset, badOffset := c.queryNumber("offset")
	keys, badKeys := c.queryList("select")
	status := c.query("status")
	page := pageRequest{limit, offset}
	badStatus := oneOf("status", status, "pending", "running", "success", "error", "interrupted", "timeout")
	noThread := c.requireThread()
	if err := cmp.Or(badLimit, badOffset, badKeys, badStatus, noThread); err != nil {
		return found, err
	}
	entries, err := take(c, page, convert(c.runs(page.batch()), func(r *pb.Run) (run, bool, error) {
		return runOf(r), status == "" || status == statusName(r), nil
	}))
	return selection[run]{entries, keys}, err
}

// cancelRun has stopped the run by the time it answers, whether or not the client would wait.
func (c *call) cancelRun(*none) (accepted, error) {
	wait, err := c.queryFlag("wait")
	err = cmp.Or(err, oneOf("action", c.query("action"), "interrupt", "rollback"))
	if err == nil {
		_, err = c.Coordinator.CancelRun(c.ctx, &pb.CancelRunRequest{
			Namespace: c.namespace, ThreadId: c.threadID(), RunId: c.runID(), Rollback: c.query("action") == "rollback",
			Filter: c.visibleThreads.Text(),
		})
	}
	if err == nil && wait {
		c.begin(http.StatusNoContent, "")
	} else if err == nil {
		c.begin(http.StatusAccepted, "")
	}
	return accepted{}, err
}

// cancelIfGone is deferred by a request that asked for it.
func (c *call) cancelIfGone(r *pb.Run, wanted bool, err *error) {
	if !wanted || *err == nil || c.ctx.Err() == nil && !c.stalled {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), afterClientWithin)
	defer cancel()
	// There is nobody left to tell if this fails.
	_, _ = c.Coordinator.CancelRun(ctx, &pb.CancelRunRequest{
		Namespace: c.namespace,
		ThreadId:  r.GetThreadId(),
		RunId:     r.GetId(),
	})
}

// rejoin finds the run that a GET joins. Asking to cancel it takes the right to.
func (c *call) rejoin() (_ *pb.Run, cancelIfGone bool, err error) {
	cancelIfGone, err = c.queryFlag("cancel_on_disconnect")
	if cancelIfGone {
		err = c.checkMayWrite()
	}
	if err != nil {
		return nil, false, err
	}
	found, err := c.findRun()
	return found, cancelIfGone, cmp.Or(c.checkAgain(), err)
}

func (c *call) waitRun(body *runCreation) (outcome, error) {
	started, err := c.start(body)
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, c.await(started, body.OnDisconnect == "cancel")
}

func (c *call) joinRun(*none) (outcome, error) {
	found, cancelIfGone, err := c.rejoin()
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, c.await(found, cancelIfGone)
}

func (c *call) await(r *pb.Run, cancelIfGone bool) (err error) {
	defer c.cancelIfGone(r, cancelIfGone, &err)
	c.locate(r, "/join")
	out := c.open("application/json", "\n")
	defer out.close()
	ended, err := c.Coordinator.JoinRun(c.ctx, &pb.JoinRunRequest{
		Namespace: c.namespace,
		ThreadId:  r.GetThreadId(),
		RunId:     r.GetId(),
	})
	if fault.Is(err, fault.NotFound) { // its thread was deleted
		return out.write(encode(fields{"__error__": failureOf(fault.Of(err))}))
	}
	var values []byte
	if err == nil {
		values, err = c.finalValues(ended.GetRun(), ended.GetOutput())
	}
	if err != nil {
		return err
	}
	return out.write(values)
}

// finalValues gives a cancelled run the state that it stopped at.
func (c *call) finalValues(r *pb.Run, output []byte) ([]byte, error) {
	if r.GetStatus() == pb.RunStatus_RUN_STATUS_CANCELLED && r.GetCheckpointId() != "" {
		read, err := c.Coordinator.GetState(c.ctx, &pb.GetStateRequest{
			Namespace:  c.namespace,
			ThreadId:   r.GetThreadId(),
			Checkpoint: &pb.CheckpointRef{Id: r.GetCheckpointId()},
		})
		output = read.GetState().GetValues()
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	if r.GetError() != nil && len(output) == 0 || refusalIn(r) != nil {
		return encode(fields{"__error__": failureOf(errorOf(r))}), nil
	}
	dialect, err := c.dialect(r.GetThreadId(), r.GetGraph(), r.GetVersion())
	if len(r.GetInterrupts()) == 0 {
		return dialect.State(output), err
	}
	return withInterrupts(dialect.State(output), interruptsOf(dialect, r.GetInterrupts())), err
}

func withInterrupts(values []byte, asked []interrupt) []byte {
	if len(values) == 0 || values[0] != '{' {
		values = nil
	}
	return merged(values, encode(fields{"__interrupt__": asked}))
}
