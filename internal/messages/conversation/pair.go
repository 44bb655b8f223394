package conversation

import (
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
)

// Pair makes a history that providers accept: each result moves up to its call, and each call
// without one is answered with an error. With keepOpen, calls that only results follow stay open.
// It also returns the position of the first change, which is len(paired) if there is none.
func Pair(messages []graph.Message, keepOpen bool) (paired []graph.Message, changedFrom int) {
	// Ids may repeat over a conversation, so a result belongs to the latest call with its id.
	open, results, placed := map[string]int{}, map[int][]int{}, make([]bool, len(messages))
	lastOther := -1
	for i, m := range messages {
		if m.Role != "tool" {
			lastOther = i
			for _, call := range callsOf(m) {
				open[call.id] = i
			}
		} else if caller, found := open[m.ToolCallID]; found {
			results[caller], placed[i] = append(results[caller], i), true
			delete(open, m.ToolCallID)
		}
	}
	changedFrom = -1
	add := func(m graph.Message, from int) {
		if changedFrom < 0 && from != len(paired) {
			changedFrom = len(paired)
		}
		paired = append(paired, m)
	}
	for i, m := range messages {
		if placed[i] {
			continue
		}
		add(m, i)
		answered := map[string]bool{}
		for _, at := range results[i] {
			answered[messages[at].ToolCallID] = true
			add(messages[at], at)
		}
		for _, call := range callsOf(m) {
			if !answered[call.id] && (!keepOpen || i != lastOther) {
				answered[call.id] = true
				add(graph.Message{Role: "tool", Name: call.name, ToolCallID: call.id, Status: "error", Content: fmt.Sprintf("Tool call %s with id %s %s", call.name, call.id, call.fate)}, -1)
			}
		}
	}
	if changedFrom < 0 {
		changedFrom = len(paired)
	}
	return slices.Clip(paired), changedFrom
}

// WithoutStrays leaves out of a paired history the results that answer no call, or answer one again.
func WithoutStrays(paired []graph.Message) []graph.Message {
	open := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(paired), func(m graph.Message) bool {
		for _, call := range callsOf(m) {
			open[call.id] = true
		}
		if m.Role != "tool" {
			return false
		}
		defer delete(open, m.ToolCallID)
		return !open[m.ToolCallID]
	})
}

// CallIDs is the set of the ids of all calls.
func CallIDs(messages []graph.Message) map[string]bool {
	ids := map[string]bool{}
	for _, m := range messages {
		for _, call := range callsOf(m) {
			ids[call.id] = true
		}
	}
	return ids
}

type call struct{ id, name, fate string }

func callsOf(m graph.Message) (calls []call) {
	if m.Role != "assistant" {
		return nil
	}
	for _, c := range m.ToolCalls {
		calls = append(calls, call{c.ID, c.Name, "was cancelled before its result came. If it had started, it may have had effects."})
	}
	for _, c := range m.InvalidToolCalls() {
		calls = append(calls, call{c.ID, c.Name, "did not run, because its arguments were malformed."})
	}
	return calls
}
