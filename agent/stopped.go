package agent

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/graph"
)

// mostCutReplies is how many replies in a row may be cut off in their calls before the run fails.
const mostCutReplies = 3

// StoppedError means that the model's reply stopped before its end, for the reason in Reply.StopReason.
type StoppedError struct {
	// Reply is what had come. It has no calls that could run.
	Reply Reply
}

func (e *StoppedError) Error() string {
	switch e.Reply.StopReason {
	case StopLength:
		return "the model's reply was cut off at its length limit; raise the limit, or ask for less"
	case StopPaused:
		return "the model paused its turn too often to finish it"
	}
	if e.Reply.Text == "" {
		return "the model refused to answer"
	}
	return fmt.Sprintf("the model refused to answer: %.1000s", e.Reply.Text)
}

// checkEnd lets no call of an unfinished reply run, since some servers mend arguments that were cut
// short. A model that ran out of room in its calls is told so, and any other early end is an error.
func checkEnd(reply Reply, earlier []graph.Message) (Reply, error) {
	if !slices.Contains([]StopReason{StopLength, StopRefusal, StopPaused}, reply.StopReason) {
		return reply, nil
	}
	var calls []graph.InvalidToolCall
	for _, call := range reply.ToolCalls {
		calls = append(calls, graph.InvalidToolCall{ID: call.ID, Name: call.Name, Args: string(call.Args)})
	}
	calls = append(calls, reply.InvalidToolCalls...)
	for i := range calls {
		calls[i].Error = "the reply was cut off before its end, so make the calls fewer or shorter"
	}
	reply.ToolCalls = nil
	reply.InvalidToolCalls = calls
	if reply.StopReason == StopLength && len(calls) > 0 && cutInARow(earlier)+1 < mostCutReplies {
		return reply, nil
	}
	return reply, graph.Permanent(&StoppedError{Reply: reply})
}

// cutInARow counts the latest replies since the user spoke that were cut off.
func cutInARow(messages []graph.Message) (count int) {
	for _, m := range slices.Backward(messages) {
		if m.Role == RoleTool {
			continue
		}
		if gjson.GetBytes(m.Extra["response_metadata"], "finish_reason").Str != string(StopLength) {
			break
		}
		count++
	}
	return count
}
