package player

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

const interruptKey = "__interrupt__"

var modes = map[string]client.Mode{"values": client.Values, "updates": client.Updates, "custom": client.Custom}

// translate gives an event in the corpus's form, or nil for the kinds that are about the stream itself.
func translate(shape *script.Graph, event *pb.Event) ([]any, error) {
	if kind := event.GetKind(); kind != pb.EventKind_EVENT_KIND_DATA && kind != pb.EventKind_EVENT_KIND_INTERRUPT {
		return nil, nil
	}
	var path []string
	for _, segment := range event.GetPath() {
		name, _, _ := strings.Cut(segment, ":")
		i := slices.IndexFunc(shape.Nodes, func(n script.Node) bool { return n.Name == name && n.Graph != nil })
		if i < 0 {
			return nil, fmt.Errorf("an event comes from %q, which is no subgraph", event.GetPath())
		}
		path = append(path, name)
		shape = shape.Nodes[i].Graph
	}
	data, err := eventData(shape, event)
	if err != nil {
		return nil, fmt.Errorf("event %d: %w", event.GetId(), err)
	}
	translated := []any{strings.ToLower(strings.TrimPrefix(event.GetMode().String(), "STREAM_MODE_")), data}
	if path != nil {
		translated = append(translated, strings.Join(path, "/"))
	}
	return translated, nil
}

func eventData(shape *script.Graph, event *pb.Event) (data any, err error) {
	interrupted := event.GetKind() == pb.EventKind_EVENT_KIND_INTERRUPT
	switch {
	case event.GetMode() == client.Values:
		data, err = decodeState(shape, event.GetData())
	case interrupted:
		data = canon.Object{}
	default:
		data, err = canon.Decode(event.GetData())
	}
	switch object, isObject := data.(canon.Object); {
	case err != nil:
	case interrupted && !isObject:
		err = fmt.Errorf("its state is %.80s", canon.Text(data))
	case interrupted:
		object[interruptKey], err = interruptValues(event.GetInterrupts())
	case event.GetMode() == client.Updates && event.GetCached():
		data = canon.Object{event.GetNode(): data, "__metadata__": canon.Object{"cached": true}}
	case event.GetMode() == client.Updates:
		data = canon.Object{event.GetNode(): data}
	}
	return data, err
}

// sortBetweenSnapshots sorts each stretch of events that lies between two snapshots of the state.
func sortBetweenSnapshots(events []any) []any {
	var sorted, stretch []any
	for _, event := range events {
		parts := event.([]any)
		data, _ := parts[1].(canon.Object)
		if _, interrupted := data[interruptKey]; parts[0] != "values" || interrupted {
			stretch = append(stretch, event)
			continue
		}
		sorted = append(sorted, canon.Unordered(stretch)...)
		sorted = append(sorted, event)
		stretch = nil
	}
	return append(sorted, canon.Unordered(stretch)...)
}
