package run

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxLimitKey is how much of a key is kept as it is. A hash stands for the rest.
const maxLimitKey = 200

// cover is dispatch.Dispatcher.Cover.
func (r *Run) cover(taskID string) (uses []*pb.LimitUse, priority int32) {
	limits := r.env.Mesh.Limits(r.env.Namespace)
	if len(limits) == 0 {
		return nil, 0
	}
	w, isOwn := r.active[taskID].(workerWork)
	if !isOwn {
		return nil, 0 // it is a side task
	}
	for _, limit := range limits {
		if r.covers(limit, w) {
			uses = append(uses, r.useOf(limit, w.base(), w.base().arg.Bytes))
		}
	}
	return uses, r.request().GetPriority()
}

func (r *Run) useOf(limit *pb.Limit, t *task, arg func() []byte) *pb.LimitUse {
	return &pb.LimitUse{Limit: limit.GetName(), Key: shortKey(r.keyOf(limit, t, arg))}
}

// toolLimits lists the limits on tools that a task might run itself.
func (r *Run) toolLimits(t *task) (limits []*pb.Limit) {
	for _, limit := range r.env.Mesh.Limits(r.env.Namespace) {
		if limit.GetTool() != "" && coversGraph(limit, t) {
			limits = append(limits, limit)
		}
	}
	return limits
}

// useTool takes a request with a ToolUse.
func (r *Run) useTool(t *task, request *pb.Request) {
	var uses []*pb.LimitUse
	for _, limit := range r.toolLimits(t) {
		if limit.GetTool() == request.GetToolUse().GetTool() {
			uses = append(uses, r.useOf(limit, t, request.GetToolUse().GetArg))
		}
	}
	r.dispatcher.UseTool(t.id, request, uses, r.request().GetPriority())
}

func coversGraph(limit *pb.Limit, t *task) bool {
	return limit.GetGraph() == "" || limit.GetGraph() == t.step.Graph.Name
}

func (r *Run) covers(limit *pb.Limit, w workerWork) bool {
	if !coversGraph(limit, w.base()) {
		return false
	}
	queue := w.queue(r.env.Namespace)
	switch {
	case limit.GetPool() != "":
		return limit.GetPool() == queue.Pool
	case queue.Tool:
		return limit.GetTool() == w.runner()
	}
	return limit.GetNode() == w.runner()
}

// keyOf is empty for a task that lacks what the limit goes by.
func (r *Run) keyOf(limit *pb.Limit, t *task, arg func() []byte) string {
	source, path, _ := strings.Cut(limit.GetKey(), ".")
	var text []byte
	switch source {
	case "user":
		return r.request().GetUser().GetIdentity()
	case "thread":
		return r.draft.ID()
	case "context":
		text = r.request().GetContext()
	case "config":
		text = r.request().GetConfig()
	case "metadata":
		text = r.record.GetInfo().GetMetadata()
	case "arg":
		text = arg()
	case "state":
		var channel string
		channel, path, _ = strings.Cut(path, ".")
		if v := t.step.State.Values[channel]; v != nil {
			text = v.Bytes()
		}
	}
	if path == "" {
		return gjson.ParseBytes(text).String()
	}
	names := strings.Split(path, ".")
	for i, name := range names {
		names[i] = gjson.Escape(name)
	}
	return gjson.GetBytes(text, strings.Join(names, ".")).String()
}

// shortKey copies a key, so that it keeps no larger text in memory.
func shortKey(key string) string {
	if len(key) > maxLimitKey {
		key = fmt.Sprintf("%s… %x", key[:maxLimitKey], xxhash.Sum64String(key))
	}
	return fault.Text(strings.Clone(key))
}
