package superstep

import (
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Send starts a task whose input is Arg instead of the state.
type Send struct {
	Node string
	Arg  quote.Text
	// Added is how many of the argument's bytes it is not known to share with earlier Sends or with the state.
	Added int
}

// NewSend makes a Send that shares nothing.
func NewSend(node string, arg []byte) Send {
	return Send{Node: node, Arg: quote.Whole(arg), Added: len(arg)}
}

// SendsOf reads a list of Sends that has been checked, and quotes no state.
func SendsOf(wire []*pb.Send) []Send {
	var sends []Send
	var reader quote.Reader
	for _, send := range wire {
		arg, _ := reader.Arg(send)
		added := len(send.GetArg())
		for _, piece := range send.GetPieces() {
			added += len(piece.GetInsert())
		}
		sends = append(sends, Send{Node: send.GetNode(), Arg: arg, Added: added})
	}
	return sends
}

// WireSends is the inverse of SendsOf. What the Sends share is in its result once.
func WireSends(sends []Send) []*pb.Send {
	var wire []*pb.Send
	var writer quote.Writer
	for _, send := range sends {
		wire = append(wire, writer.Send(send.Node, send.Arg.Bytes()))
	}
	return wire
}
