package langchain

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// HasOutputSchema reports whether the graph is a LangGraph program whose output is some of its channels.
func (d *Dialect) HasOutputSchema() bool { return d.tagged && d.output != nil && !d.bareOutput }

func (d *Dialect) outputMembers(values []byte) []jsontext.Member {
	return slices.DeleteFunc(jsontext.Members(values), func(m jsontext.Member) bool {
		return !slices.Contains(d.output.GetChannels(), m.Key)
	})
}

// OutputValues keeps the channels of a state that are in the output schema.
func (d *Dialect) OutputValues(state []byte) []byte {
	if !d.HasOutputSchema() || !jsontext.IsObject(state) {
		return state
	}
	return jsontext.Object(d.outputMembers(state)...)
}

// OutputWrites keeps a task's writes to the channels of the output schema. As in LangGraph, they are
// an object, null if there are none, or a list of objects if some channel is written twice.
func (d *Dialect) OutputWrites(writes []byte) []byte {
	if !d.HasOutputSchema() {
		return writes
	}
	var kept []jsontext.Member
	switch {
	case jsontext.IsObject(writes):
		kept = d.outputMembers(writes)
	case jsontext.IsList(writes):
		for _, item := range jsontext.Items(writes) {
			kept = append(kept, d.outputMembers(item)...)
		}
	}
	if len(kept) == 0 {
		return []byte("null")
	}
	items := make([][]byte, len(kept))
	channels := map[string]bool{}
	for i, write := range kept {
		channels[write.Key] = true
		items[i] = jsontext.Object(write)
	}
	if len(channels) == len(kept) {
		return jsontext.Object(kept...)
	}
	return jsontext.List(items)
}
