// Package view turns stored records into what the API shows. It only reads, so any coordinator
// can use it on any thread.
package view

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var null = []byte("null")

// Shows reports whether a channel is part of what a selection shows. A nil one shows every
// channel that is not hidden.
func Shows(g *spec.Graph, selection *pb.Selection, name string) bool {
	channel := g.Channels[name]
	if selection == nil {
		return channel != nil && !channel.GetHidden() && channel.GetLifetime() != pb.Lifetime_LIFETIME_RUN
	}
	return spec.Selects(selection, name)
}

// Select returns the values that a selection shows, in the graph's order.
func Select(g *spec.Graph, selection *pb.Selection, values superstep.Values) []records.Named {
	var shown []records.Named
	for _, channel := range g.Spec.GetChannels() {
		if Shows(g, selection, channel.GetName()) {
			if v := superstep.Read(channel, values); v != nil {
				shown = append(shown, records.Named{Name: channel.GetName(), Value: v})
			}
		}
	}
	return shown
}

// Render's argument, where no selection decides it.
const (
	AsObject = false
	AsBare   = true
)

// Render joins values into an object, or for a bare selection gives the one value.
func Render(values []records.Named, bare bool) []byte {
	switch {
	case bare && len(values) == 0:
		return null
	case bare:
		return values[0].Value.Bytes()
	}
	size := 2
	for _, v := range values {
		size += len(v.Name) + v.Value.Len() + 4
	}
	text := append(make([]byte, 0, size), '{')
	for _, v := range values {
		text = v.Value.AppendTo(jsontext.AppendKey(text, v.Name))
	}
	return append(text, '}')
}

// Writes shows a task's writes as LangGraph does: an object, null if there are none, or a list
// of objects if some channel is written twice.
func Writes(g *spec.Graph, selection *pb.Selection, writes []reduce.Write) []byte {
	var shown []records.Named
	var names []string
	for _, w := range writes {
		if Shows(g, selection, w.Channel) {
			shown = append(shown, records.Named{Name: w.Channel, Value: reduce.Identified(g.Channels[w.Channel], w)})
			names = append(names, w.Channel)
		}
	}
	if len(shown) == 0 || selection.GetBare() && len(shown) == 1 {
		return Render(shown, AsBare)
	}
	slices.Sort(names)
	if len(slices.Compact(names)) == len(shown) {
		return Render(shown, AsObject)
	}
	items := make([][]byte, len(shown))
	for i := range shown {
		items[i] = Render(shown[i:i+1], selection.GetBare())
	}
	return jsontext.List(items)
}
