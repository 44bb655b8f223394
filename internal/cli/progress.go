package cli

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// runView shows a run as it happens.
type runView struct {
	*session
	thread string
	modes  []client.Mode

	// run is nil until the mesh has accepted the run.
	run *pb.Run
	// warnings counts those of the run that have been shown.
	warnings int
	// waiting is what was last shown of why the run is not moving.
	waiting []string
	// speaking is the message whose tokens are on the unfinished line.
	speaking string
}

func (v *runView) follow(ctx context.Context, events iter.Seq2[*pb.Event, error]) error {
	for event, err := range events {
		if event == nil {
			return v.leave(ctx, err)
		}
		if event.GetRun().GetId() != "" {
			v.run = event.GetRun()
		}
		if v.JSON {
			v.out.json(event)
		} else {
			v.show(event)
		}
		if event.GetKind() == pb.EventKind_EVENT_KIND_END {
			return v.conclude(ctx, event.GetData())
		}
		if v.out.err != nil {
			break
		}
	}
	return v.out.err
}

func (v *runView) show(event *pb.Event) {
	data := event.GetData()
	switch kind := event.GetKind(); {
	case kind == pb.EventKind_EVENT_KIND_RUN:
		v.notes.line("run %s of graph %s on thread %s", v.run.GetId(), v.run.GetGraph(), v.run.GetThreadId())
		v.showStart()
		v.showWaiting(v.run)
	case kind == pb.EventKind_EVENT_KIND_WAITING:
		v.showWaiting(event.GetRun())
	case event.GetMode() == client.Debug:
		v.notes.line("%s  debug %s", origin(event), data)
	case kind == pb.EventKind_EVENT_KIND_TASK_STARTED:
		v.notes.line("%s  started%s", origin(event), onWorker(event))
	case kind == pb.EventKind_EVENT_KIND_TASK_ENDED:
		v.showEnd(event)
	case kind == pb.EventKind_EVENT_KIND_CHECKPOINT:
		v.notes.line("%s  checkpoint %s, next %s",
			origin(event), gjson.GetBytes(data, "id").Str, gjson.GetBytes(data, "next").Raw)
	case kind == pb.EventKind_EVENT_KIND_SUPERSEDED:
		v.notes.line("%s  will start again; what it emitted so far is void", origin(event))
	case kind == pb.EventKind_EVENT_KIND_PARTIAL:
		v.notes.line("%s  stopped; what it emitted is incomplete", origin(event))
	case kind == pb.EventKind_EVENT_KIND_DATA:
		v.showData(event)
	}
	v.showWarnings()
}

// showStart tells of what keeps a run from starting, and of when it must have ended.
func (v *runView) showStart() {
	queued := v.run.GetStatus() == pb.RunStatus_RUN_STATUS_QUEUED
	if queued && v.run.GetNotBefore() != nil {
		v.notes.line("delayed until %s", when(v.run.GetNotBefore()))
	} else if queued {
		v.notes.line("queued behind the thread's active run")
	}
	if v.run.GetDeadline() != nil {
		v.notes.line("its deadline is %s", when(v.run.GetDeadline()))
	}
}

func (v *runView) showEnd(event *pb.Event) {
	task := gjson.ParseBytes(event.GetData())
	switch failure := task.Get("error"); {
	case event.GetError() != nil:
		v.notes.line("%s  failed%s: %s", origin(event), onWorker(event), brief(event.GetError().GetMessage()))
	case failure.Type != gjson.Null:
		v.notes.line("%s  failed%s: %s", origin(event), onWorker(event), brief(failure.String()))
	case task.Get("interrupts.#").Int() > 0:
		v.notes.line("%s  paused%s", origin(event), onWorker(event))
	default:
		v.notes.line("%s  done%s  %s", origin(event), onWorker(event), brief(task.Get("result").Raw))
	}
}

func (v *runView) showData(event *pb.Event) {
	data := event.GetData()
	switch event.GetMode() {
	case client.Messages:
		v.showToken(event)
	case client.Custom:
		v.notes.line("%s  emitted %s", origin(event), data)
	case client.Values:
		v.notes.line("%s  state %s", origin(event), data)
	case client.Updates:
		switch {
		case event.GetCached():
			v.notes.line("%s  reused %s", origin(event), brief(string(data)))
		case !slices.Contains(v.modes, client.Tasks):
			v.notes.line("%s  done%s  %s", origin(event), onWorker(event), data)
		}
	}
}

// showToken runs the chunks of one message together.
func (v *runView) showToken(event *pb.Event) {
	message := gjson.GetBytes(event.GetData(), "0")
	content := message.Get("content").String()
	if content == "" {
		return
	}
	if speaker := event.GetTaskId() + " " + message.Get("id").Str; speaker != v.speaking || !v.notes.midLine {
		v.speaking = speaker
		v.notes.write(oneLine(fmt.Sprintf("%s  %s: ", origin(event), message.Get("role").Str)))
	}
	v.notes.flow(content)
}

func (v *runView) showWaiting(run *pb.Run) {
	var reasons []string
	for _, wait := range run.GetWaiting() {
		reason := describeWait(wait)
		reasons = append(reasons, reason)
		if wait.GetKind() != pb.WaitKind_WAIT_KIND_TASKS && !slices.Contains(v.waiting, reason) {
			v.notes.line("waiting: %s", strings.TrimPrefix(reason, "waiting "))
		}
	}
	v.waiting = reasons
}

func describeWait(wait *pb.Wait) string {
	if pool := wait.GetPool(); !strings.Contains(wait.GetDetail(), pool) {
		return fmt.Sprintf("pool %q: %s", pool, wait.GetDetail())
	}
	return wait.GetDetail()
}

func (v *runView) showWarnings() {
	for warnings := v.run.GetWarnings(); v.warnings < len(warnings); v.warnings++ {
		v.notes.line("warning: %s", warnings[v.warnings])
	}
}

// origin names an event's superstep and its node, under the subgraphs that hold it.
func origin(event *pb.Event) string {
	var nodes []string
	for _, segment := range event.GetPath() {
		if at := strings.LastIndex(segment, ":"); at >= 0 {
			segment = segment[:at]
		}
		nodes = append(nodes, segment)
	}
	if event.GetNode() != "" {
		nodes = append(nodes, event.GetNode())
	}
	return strings.TrimSpace(fmt.Sprintf("step %d  %s", event.GetStep(), strings.Join(nodes, " > ")))
}

func onWorker(event *pb.Event) string {
	if event.GetWorker() == "" {
		return ""
	}
	return " on " + event.GetWorker()
}

// brief cuts text to what fits on about one line.
func brief(text string) string {
	const room = 100
	count := 0
	for at := range text {
		count++
		if count > room {
			return text[:at] + "…"
		}
	}
	return text
}
