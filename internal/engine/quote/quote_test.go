package quote_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func noise(random *rand.Rand, size, letters int) []byte {
	text := make([]byte, size)
	for i := range text {
		text[i] = byte('a' + random.IntN(letters))
	}
	return text
}

// collage joins stretches of some texts with new ones.
func collage(random *rand.Rand, texts [][]byte) []byte {
	text := noise(random, 1, 26)
	for range random.IntN(6) {
		source := texts[random.IntN(len(texts))]
		start := random.IntN(len(source))
		text = append(text, source[start:start+random.IntN(len(source)-start+1)]...)
		text = append(text, noise(random, random.IntN(2)*random.IntN(2000), 26)...)
	}
	return text
}

func TestSendsAreReadAsTheyWereWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	quoted := 0
	for range 300 {
		// A text of one letter matches itself everywhere.
		state := map[string][]byte{"plain": noise(random, 1+random.IntN(5000), 26), "dull": noise(random, 3000, 1)}
		texts := [][]byte{state["plain"], state["dull"]}
		writer := quote.NewWriter([]quote.Channel{{Name: "plain", Text: texts[0]}, {Name: "dull", Text: texts[1]}})
		reader := quote.Reader{State: func(channel string) []byte { return state[channel] }}
		for range 6 {
			arg := collage(random, texts)
			texts = append(texts, arg)
			send := writer.Send("node", arg)
			quoted += min(len(send.GetPieces()), 1)
			if got, err := reader.Arg(send); err != nil || !bytes.Equal(got.Bytes(), arg) || got.Len() != len(arg) {
				t.Fatalf("%v was read as %s, %v; want %s", send, got.Bytes(), err, arg)
			}
		}
	}
	if quoted < 500 {
		t.Errorf("only %d Sends quoted anything", quoted)
	}
}

func TestADocumentIsQuotedWhereverItStands(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	document := noise(random, 20_000, 26)
	for range 100 {
		var corpus quote.Corpus
		corpus.Add(slices.Concat(noise(random, random.IntN(1000), 26), document))
		own := noise(random, random.IntN(50_000), 26)
		sent := proto.Size(&pb.Pieces{Pieces: corpus.Quote(slices.Concat(own, document))})
		if sent == 0 || sent > len(own)+32 {
			t.Fatalf("%d bytes of its own and the document took %d", len(own), sent)
		}
	}
}

func TestAPieceThatDoesNotFitIsRefused(t *testing.T) {
	reader := quote.Reader{State: func(channel string) []byte { return map[string][]byte{"a": []byte("abc")}[channel] }}
	for _, piece := range []*pb.Piece{
		{Channel: "a", Length: 4},
		{Channel: "a", Offset: 4, Length: 1},
		{Channel: "a", Offset: 2, Length: math.MaxUint64},
		{Channel: "b", Length: 1},
		{Source: 1, Length: 1},
	} {
		if _, err := reader.Text([]*pb.Piece{piece}); !errors.Is(err, quote.ErrBadPiece) {
			t.Errorf("%v gave %v", piece, err)
		}
	}
}
