package quote

import (
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Channel is a channel's value in a task's state.
type Channel struct {
	Name string
	Text []byte
}

// Writer shortens the texts of one message from a worker: first its writes, and then its Sends in order.
type Writer struct {
	// corpus holds the channels' values, and then what the Sends have spelled out.
	corpus   Corpus
	channels []string
}

// NewWriter returns a writer that may quote some channels.
func NewWriter(state []Channel) *Writer {
	w := &Writer{}
	for _, channel := range state {
		w.corpus.Add(channel.Text)
		w.channels = append(w.channels, channel.Name)
	}
	return w
}

// Quote gives the pieces that stand in for a text, or nil if it is best sent whole.
func (w *Writer) Quote(text []byte) []*pb.Piece {
	pieces := w.corpus.Quote(text)
	for _, piece := range pieces {
		switch source := int(piece.GetSource()); {
		case piece.GetLength() == 0:
		case source < len(w.channels):
			piece.Channel = w.channels[source]
			piece.Source = 0
		default:
			piece.Source = uint32(source - len(w.channels))
		}
	}
	return pieces
}

// Send gives the next Send of a list.
func (w *Writer) Send(node string, arg []byte) *pb.Send {
	send := &pb.Send{Node: node, Pieces: w.Quote(arg)}
	if len(send.GetPieces()) == 0 {
		send.Arg = arg
	}
	w.corpus.addSpelledOut(send)
	return send
}

// addSpelledOut adds the texts of a Send that later ones may quote.
func (c *Corpus) addSpelledOut(send *pb.Send) {
	if len(send.GetPieces()) == 0 {
		c.Add(send.GetArg())
	}
	for _, piece := range send.GetPieces() {
		c.Add(piece.GetInsert())
	}
}

// Reader undoes what a [Writer] has done, in the same order.
type Reader struct {
	// State gives the value of a channel, or nil. It may be nil itself, where there is no state to quote.
	State func(channel string) []byte

	channels map[string][]byte
	corpus   Corpus
}

// Text puts pieces together.
func (r *Reader) Text(pieces []*pb.Piece) (Text, error) { return join(pieces, r.source) }

func (r *Reader) source(piece *pb.Piece) []byte {
	name := piece.GetChannel()
	if name == "" || r.State == nil {
		return r.corpus.source(piece)
	}
	if r.channels == nil {
		r.channels = map[string][]byte{}
	}
	if r.channels[name] == nil {
		r.channels[name] = r.State(name)
	}
	return r.channels[name]
}

// Arg gives the argument of the next Send of a list.
func (r *Reader) Arg(send *pb.Send) (arg Text, err error) {
	arg = Whole(send.GetArg())
	if len(send.GetPieces()) > 0 {
		arg, err = r.Text(send.GetPieces())
	}
	r.corpus.addSpelledOut(send)
	return arg, err
}
