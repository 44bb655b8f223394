package httpapi

import (
	"bytes"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// lastMetadata is that of the last token. It is most of a token's bytes, and the same throughout a message.
type lastMetadata struct {
	// event is the one that it was made for, and given is what its worker sent.
	event *pb.Event
	given []byte
	shown dict
}

func (m *lastMetadata) serves(event *pb.Event, given []byte) bool {
	return m.event != nil && m.event.GetTaskId() == event.GetTaskId() && m.event.GetNode() == event.GetNode() &&
		slices.Equal(m.event.GetPath(), event.GetPath()) && bytes.Equal(m.given, given)
}

// message splits an event of the messages mode, which a worker may have given any shape. Do not change the metadata.
func (r reader) message(event *pb.Event) (message []byte, metadata dict) {
	message = event.GetData()
	var given []byte
	if jsontext.IsList(message) {
		parts := jsontext.Items(message)
		if len(parts) == 2 && jsontext.IsObject(parts[1]) {
			message = parts[0]
			given = parts[1]
		}
	}
	if !r.lastMetadata.serves(event, given) {
		*r.lastMetadata = lastMetadata{event: event, given: given, shown: r.metadata(event, given)}
	}
	return langchain.Message(r.dialect.Out(message)), r.lastMetadata.shown
}

// metadata puts what a worker has given over what the event says.
func (r reader) metadata(event *pb.Event, given []byte) dict {
	namespace := strings.Join(append(slices.Clone(event.GetPath()), event.GetNode()+":"+event.GetTaskId()), "|")
	known := encode(fields{
		"langgraph_node":          event.GetNode(),
		"langgraph_step":          event.GetStep(),
		"langgraph_checkpoint_ns": namespace,
		"graph_id":                r.run.GetGraph(),
		"thread_id":               r.run.GetThreadId(),
		"run_id":                  r.run.GetId(),
	})
	if plain := r.dialect.Out(given); jsontext.IsObject(plain) {
		return agentserver.Merged(known, plain)
	}
	return known
}
