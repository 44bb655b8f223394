package records

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// maxUnpacked stops a damaged record from building a message larger than any real one.
const maxUnpacked = 2 << 30

// Sources lists the values of a checkpoint that has been saved. A record that goes no later than the checkpoint does
// may quote them.
func Sources(c *superstep.Checkpoint) []*value.Value {
	var sources []*value.Value
	for _, name := range slices.Sorted(maps.Keys(c.Values)) {
		sources = append(sources, c.Values[name])
	}
	for _, w := range c.Input {
		sources = append(sources, w.Value)
	}
	if c.SendText != nil {
		sources = append(sources, c.SendText)
	}
	return sources
}

// corpusOf holds those of some values that are stored, and are worth searching for texts of a total size.
func corpusOf(values []*value.Value, total int) (*quote.Corpus, []*recordpb.Value) {
	corpus := &quote.Corpus{}
	var refs []*recordpb.Value
	seen := map[value.Place]bool{}
	for _, v := range values {
		if v.Place().Chain != 0 && !seen[v.Place()] && quote.Worthwhile(v.Len(), total) {
			seen[v.Place()] = true
			corpus.Add(v.Bytes())
			refs = append(refs, refer("", v))
		}
	}
	return corpus, refs
}

// quoting gives a body as pieces of stored values, if it repeats any.
func quoting(body []byte, sources []*value.Value) *recordpb.Packed {
	if len(body) < quote.Smallest || len(sources) == 0 {
		return &recordpb.Packed{Body: body}
	}
	corpus, refs := corpusOf(sources, len(body))
	pieces := corpus.Quote(body)
	if pieces == nil {
		return &recordpb.Packed{Body: body}
	}
	quoted := keepQuoted(refs, pieces)
	return &recordpb.Packed{Body: marshal(&pb.Pieces{Pieces: pieces})[headerSize:], Sources: quoted}
}

// keepQuoted gives the sources that the pieces quote, so that a reader loads no others, and renumbers the pieces.
func keepQuoted(sources []*recordpb.Value, pieces []*pb.Piece) []*recordpb.Value {
	var kept []*recordpb.Value
	positions := map[uint32]uint32{}
	for _, piece := range pieces {
		if piece.GetLength() == 0 {
			continue
		}
		if _, isKept := positions[piece.GetSource()]; !isKept {
			positions[piece.GetSource()] = uint32(len(kept))
			kept = append(kept, sources[piece.GetSource()])
		}
		piece.Source = positions[piece.GetSource()]
	}
	return kept
}

// Unpack is [Decode] for a record that may quote values.
func Unpack[M any, P Message[M]](ctx context.Context, l *Loader, entry *pb.Entry) (P, error) {
	packed, err := open(entry)
	if err != nil {
		return nil, err
	}
	if len(packed.GetSources()) == 0 {
		return parse[M, P](entry, packed.GetBody())
	}
	sources, err := l.Values(ctx, packed.GetSources())
	if err != nil {
		return nil, err
	}
	pieces := &pb.Pieces{}
	if err := proto.Unmarshal(packed.GetBody(), pieces); err != nil {
		return nil, damaged(string(entry.GetKey()), "is damaged")
	}
	body, err := corpusOfAll(sources).Text(pieces.GetPieces())
	if err != nil || body.Len() > maxUnpacked {
		return nil, damaged(string(entry.GetKey()), "does not fit the values that it quotes")
	}
	return parse[M, P](entry, body.Bytes())
}

func corpusOfAll(sources []Named) *quote.Corpus {
	corpus := &quote.Corpus{}
	for _, source := range sources {
		corpus.Add(source.Value.Bytes())
	}
	return corpus
}
