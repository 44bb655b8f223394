package langchain

import (
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/tagged"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Dialect translates one graph's values.
type Dialect struct {
	// Unbuilt says that the graph is a factory, whose channels are not known.
	Unbuilt bool
	tagged  bool
	// messages names the channels, of the graph and of its subgraphs, that hold messages.
	messages              map[string]bool
	bareInput, bareOutput bool
	bareMessages          bool
	output                *pb.Selection
}

// DialectOf reads a graph's spec.
func DialectOf(g *pb.GraphSpec) *Dialect {
	d := &Dialect{
		Unbuilt:    g.GetFactory(),
		tagged:     g.GetTaggedValues(),
		messages:   map[string]bool{},
		bareInput:  g.GetInput().GetBare(),
		bareOutput: g.GetOutput().GetBare(),
		output:     g.GetOutput(),
	}
	d.addChannels(g)
	d.bareMessages = d.bareOutput && d.messages[g.GetOutput().GetChannels()[0]]
	return d
}

func (d *Dialect) addChannels(g *pb.GraphSpec) {
	for _, channel := range g.GetChannels() {
		if channel.GetReducer() == pb.Reducer_REDUCER_MESSAGES {
			d.messages[channel.GetName()] = true
		}
	}
	for _, node := range g.GetNodes() {
		d.addChannels(node.GetSubgraph())
	}
}

// In prepares a client's value for the graph.
func (d *Dialect) In(text []byte) []byte {
	if d.tagged {
		return Escape(text)
	}
	return jsontext.MendSurrogates(text)
}

// Writes is In for an object keyed by channel.
func (d *Dialect) Writes(text []byte) []byte {
	if !jsontext.IsObject(text) || !tagged.MayOccurIn(text) {
		return jsontext.MendSurrogates(text)
	}
	return jsontext.Fields(jsontext.Members(jsontext.MendSurrogates(text))).Map(d.In).Bytes()
}

// Input is In for a run's input.
func (d *Dialect) Input(text []byte) []byte {
	if d.bareInput || d.Unbuilt {
		return d.In(text)
	}
	return d.Writes(text)
}

// Out prepares one of the graph's values for a client. An absent one is null.
func (d *Dialect) Out(text []byte) []byte {
	switch {
	case len(text) == 0:
		return []byte("null")
	case d.tagged:
		return Plain(text)
	}
	return jsontext.MendSurrogates(text)
}

// State is Out for a state, an output or a task's writes, which may hold messages.
func (d *Dialect) State(text []byte) []byte {
	text = d.Out(text)
	switch {
	case text[0] == '[' && d.bareMessages:
		return Messages(text)
	case len(d.messages) == 0:
		return text
	case text[0] == '[' && !d.bareOutput:
		return jsontext.MapItems(text, d.withMessages)
	}
	return d.withMessages(text)
}

func (d *Dialect) withMessages(text []byte) []byte {
	if text[0] != '{' {
		return text
	}
	members := jsontext.Members(text)
	for i, m := range members {
		if d.messages[m.Key] {
			members[i].Value = Messages(m.Value)
		}
	}
	return jsontext.Object(members...)
}

// Written lists the messages in writes that have been through State.
func (d *Dialect) Written(writes []byte) (messages [][]byte) {
	if !jsontext.IsObject(writes) {
		return nil
	}
	for _, m := range jsontext.Members(writes) {
		if d.messages[m.Key] && m.Value[0] == '[' {
			messages = append(messages, jsontext.Items(m.Value)...)
		} else if d.messages[m.Key] {
			messages = append(messages, m.Value)
		}
	}
	return messages
}

// MayBeChunk reports whether a streamed message of this type may be followed by more of it. Only
// LangChain's chunks have types of their own.
func (d *Dialect) MayBeChunk(kind string) bool {
	return strings.HasSuffix(kind, "Chunk") || kind == "ai" && !d.tagged
}
