package graph

import (
	"context"
	"encoding/json"
	"slices"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// BeginTool holds a tool that runs inside a task to the mesh's limits on tools of that name. It waits, without a slot,
// until they have room. Call end when the tool has returned. Agents do this for their own tools.
func BeginTool(ctx context.Context, name string, args json.RawMessage) (end func(), _ error) {
	x, err := current(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(x.task.GetLimitedTools(), name) {
		return func() {}, nil
	}
	number := x.toolUses.Add(1)
	request := func(step pb.ToolUse_Step) *pb.Request {
		use := &pb.ToolUse{Number: number, Step: step, Tool: name}
		if step != pb.ToolUse_STEP_END {
			use.Arg = args
		}
		return &pb.Request{Kind: &pb.Request_ToolUse{ToolUse: use}}
	}
	end = func() { x.task.Host.Ask(request(pb.ToolUse_STEP_END), func(*pb.Reply) {}) }

	resume := x.task.Host.Idle()
	defer resume()
	if _, err := x.Ask(ctx, request(pb.ToolUse_STEP_ASK)); err != nil {
		end()
		return nil, err
	}
	x.task.Host.Ask(request(pb.ToolUse_STEP_HOLD), func(*pb.Reply) {})
	return end, nil
}
