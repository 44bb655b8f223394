package conversation

import (
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
)

// OpenCalls says what [Pair] does with calls that have no result.
type OpenCalls int

const (
	// AnswerAll answers each of them with an error.
	AnswerAll OpenCalls = iota
	// KeepLastOpen spares those that only results follow, since they may still run.
	KeepLastOpen
)

// Pair makes a history that providers accept: each result moves up to its call, and each call
// without one is answered with an error.
// It also returns the position of the first change, which is len(paired) if there is none.
func Pair(messages []graph.Message, openCalls OpenCalls) (paired []graph.Message, changedFrom int) {
	// Ids may repeat over a conversation, so a result belongs to the latest call with its id.
	open := map[string]int{}
	results := map[int][]int{}
	placed := make([]bool, len(messages))
	lastOther := -1
	for i, m := range messages {
		if m.Role != "tool" {
			lastOther = i
			for _, call := range callsOf(m) {
				open[call.id] = i
			}
		} else if caller, found := open[m.ToolCallID]; found {
			results[caller] = append(results[caller], i)
			placed[i] = true
			delete(open, m.ToolCallID)
		}
	}
	const nowhere = -1
	changedFrom = nowhere
	// from is the message's position in messages, or nowhere for one that is made here.
	add := func(m graph.Message, from int) {
		if changedFrom == nowhere && from != len(paired) {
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
			if !answered[call.id] && (openCalls == AnswerAll || i != lastOther) {
				answered[call.id] = true
				add(graph.Message{
					Role:       "tool",
					Name:       call.name,
					ToolCallID: call.id,
					Status:     "error",
					Content:    fmt.Sprintf("Tool call %s with id %s %s", call.name, call.id, call.ifUnanswered),
				}, nowhere)
			}
		}
	}
	if changedFrom == nowhere {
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
		stray := !open[m.ToolCallID]
		delete(open, m.ToolCallID)
		return stray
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

// call is a tool call. ifUnanswered ends the sentence that stands in for a missing result.
type call struct{ id, name, ifUnanswered string }

const (
	cancelled = "was cancelled before its result came. If it had started, it may have had effects."
	malformed = "did not run, because its arguments were malformed."
)

func callsOf(m graph.Message) (calls []call) {
	if m.Role != "assistant" {
		return nil
	}
	for _, c := range m.ToolCalls {
		calls = append(calls, call{id: c.ID, name: c.Name, ifUnanswered: cancelled})
	}
	for _, c := range m.InvalidToolCalls() {
		calls = append(calls, call{id: c.ID, name: c.Name, ifUnanswered: malformed})
	}
	return calls
}
