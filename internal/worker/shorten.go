package worker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// shorten has a result quote its task's state, and its Sends quote each other, so that what is sent is what is new.
// It leaves a result that quotes already, as one from a gateway's worker may.
func shorten(result *pb.TaskResult, state superstep.Values) {
	update := cmp.Or(result.GetUpdate(), result.GetParent())
	total := len(result.GetValue())
	for _, w := range update.GetWrites() {
		total += len(w.GetValue())
	}
	for _, send := range update.GetSends() {
		if len(send.GetPieces()) > 0 {
			return
		}
		total += len(send.GetArg())
	}
	if total < quote.Smallest {
		return
	}
	var quotable []quote.Channel
	for _, name := range slices.Sorted(maps.Keys(state)) {
		if quote.Worthwhile(state[name].Len(), total) {
			quotable = append(quotable, quote.Channel{Name: name, Text: state[name].Bytes()})
		}
	}
	writer := quote.NewWriter(quotable)
	if pieces := writer.Quote(result.GetValue()); pieces != nil {
		result.Kind = &pb.TaskResult_Pieces{Pieces: &pb.Pieces{Pieces: pieces}}
	}
	for _, w := range update.GetWrites() {
		if pieces := writer.Quote(w.GetValue()); pieces != nil {
			w.Value = nil
			w.Pieces = pieces
		}
	}
	for i, send := range update.GetSends() {
		update.Sends[i] = writer.Send(send.GetNode(), send.GetArg())
	}
}
