package records

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// saveSends adds a checkpoint's Sends to its record, after its values have been saved. A small argument is in the
// record. A large one is pieces of the state, and of one more value that holds all the rest.
func (t *Thread) saveSends(record *recordpb.Checkpoint, c *superstep.Checkpoint) {
	total := 0
	for _, send := range c.Sends {
		if size := send.Arg.Len(); size >= quote.Smallest && t.MayPack() {
			total += size
		}
	}
	earlier := c.SendText
	c.SendText = nil
	var text sendText
	if total > 0 {
		text.corpus, text.state = corpusOf(Sources(c), total)
	}
	var all []*pb.Piece
	for _, send := range c.Sends {
		stored := &recordpb.Value{Name: send.Node}
		if arg := send.Arg.Bytes(); len(arg) < quote.Smallest || total == 0 {
			stored.Inline = arg
		} else {
			stored.Pieces = text.add(arg)
			all = append(all, stored.GetPieces()...)
		}
		record.Sends = append(record.Sends, stored)
	}
	sources := text.state
	if len(text.rest) > 0 {
		c.SendText = value.New(text.rest).After(earlier)
		sources = append(sources, t.SaveValue(sendTextName, c.SendText))
	}
	record.SendSources = keepQuoted(sources, all)
}

// sendTextName marks the source that is no value of the state.
const sendTextName = "rest"

// sendText gathers what a checkpoint's Sends do not quote from the state.
type sendText struct {
	// corpus holds the values that state refers to, and then stretches of rest, which begin at starts.
	corpus *quote.Corpus
	state  []*recordpb.Value
	rest   []byte
	starts []uint64
}

// add gives an argument as pieces. Their sources are the state's, and then rest.
func (s *sendText) add(arg []byte) []*pb.Piece {
	found := s.corpus.Quote(arg)
	if found == nil {
		found = []*pb.Piece{{Insert: arg}}
	}
	restSource := uint32(len(s.state))
	var pieces []*pb.Piece
	for _, piece := range found {
		if piece.GetLength() > 0 && piece.GetSource() >= restSource {
			piece.Offset += s.starts[piece.GetSource()-restSource]
			piece.Source = restSource
		}
		insert := piece.GetInsert()
		if len(insert) < quote.Smallest {
			pieces = append(pieces, piece)
			continue
		}
		piece.Insert = nil
		if piece.GetLength() > 0 {
			pieces = append(pieces, piece)
		}
		start := uint64(len(s.rest))
		pieces = append(pieces, &pb.Piece{Source: restSource, Offset: start, Length: uint64(len(insert))})
		s.starts = append(s.starts, start)
		s.rest = append(s.rest, insert...)
		s.corpus.Add(insert)
	}
	return pieces
}

// loadSends gives the Sends of c, which is the schedule of record, their large arguments.
func (l *Loader) loadSends(ctx context.Context, record *recordpb.Checkpoint, c *superstep.Checkpoint) error {
	sources, err := l.Values(ctx, record.GetSendSources())
	if err != nil || len(sources) == 0 {
		return err
	}
	corpus := corpusOfAll(sources)
	for i, stored := range record.GetSends() {
		if len(stored.GetPieces()) == 0 {
			continue
		}
		c.Sends[i].Arg, err = corpus.Text(stored.GetPieces())
		if err != nil {
			return damaged(Hex(record.GetId()), "has a Send that does not fit the values that it quotes")
		}
	}
	for _, source := range sources {
		if source.Name == sendTextName {
			c.SendText = source.Value
			c.Sends[0].Added += source.Value.Len()
		}
	}
	return nil
}
