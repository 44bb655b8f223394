// Package quote writes a text as pieces of others, so that what they share is sent, stored and held once.
package quote

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// Smallest is the size below which a text has too little to gain from quoting.
	Smallest = 1 << 10
	// maxSourceFactor keeps the cost of a search in proportion to the text that is looked for. See [Worthwhile].
	maxSourceFactor = 32
	// A corpus knows the block at every stride of its texts, so it finds any shared stretch that is longer than both
	// together, unless the search is hurrying.
	block  = 48
	stride = 256
	// shortestQuote is worth more than the piece that it takes.
	shortestQuote = 96
)

// ErrBadPiece is returned for a piece that does not fit its source.
var ErrBadPiece = errors.New("a piece does not fit the text that it quotes")

// Worthwhile reports whether to search a source for texts whose sizes come to total.
func Worthwhile(sourceSize, total int) bool {
	return sourceSize >= stride && total >= Smallest && sourceSize/maxSourceFactor <= total
}

// Corpus is a list of sources, which pieces name by position. It keeps the texts that it is given, so nobody may
// change them. The zero value is empty.
type Corpus struct {
	sources [][]byte
	// blocks holds the first place of each block, by its hash, in the first `indexed` sources.
	blocks  map[uint64]place
	indexed int
}

type place struct{ source, offset uint32 }

// Add appends a source.
func (c *Corpus) Add(text []byte) { c.sources = append(c.sources, text) }

// Len counts the sources.
func (c *Corpus) Len() int { return len(c.sources) }

func (c *Corpus) index() {
	for ; c.indexed < len(c.sources); c.indexed++ {
		text := c.sources[c.indexed]
		if c.blocks == nil && len(text) >= shortestQuote {
			c.blocks = make(map[uint64]place, len(text)/stride)
		}
		for at := 0; at+shortestQuote <= len(text); at += stride {
			key := hash(text[at:])
			if _, known := c.blocks[key]; !known {
				c.blocks[key] = place{uint32(c.indexed), uint32(at)}
			}
		}
	}
}

// hash is that of the block which text starts with.
func hash(text []byte) uint64 {
	var sum uint64
	for at := 0; at < block; at += 8 {
		sum = (bits.RotateLeft64(sum, 23) ^ binary.LittleEndian.Uint64(text[at:])) * 0x9E3779B97F4A7C15
	}
	return sum
}

// Quote gives the pieces that make up text, or nil if it shares nothing with the corpus. Their inserts are copies, so
// that they do not keep text in memory.
func (c *Corpus) Quote(text []byte) []*pb.Piece {
	if len(text) < Smallest {
		return nil
	}
	c.index()
	pieces := []*pb.Piece{{}}
	done := 0
	misses := 0
	for at := 0; len(c.blocks) > 0 && at+block <= len(text); {
		found, start := c.match(text, done, at)
		if found == nil {
			// Hurry through new text. An odd step still meets every alignment of a block.
			misses++
			at += 1 + 2*min(misses/(2*stride), 16)
			continue
		}
		pieces[len(pieces)-1].Insert = bytes.Clone(text[done:start])
		pieces = append(pieces, found)
		done = start + int(found.GetLength())
		at = done
		misses = 0
	}
	if len(pieces) == 1 {
		return nil
	}
	pieces[len(pieces)-1].Insert = bytes.Clone(text[done:])
	if len(pieces[0].GetInsert()) == 0 {
		return pieces[1:]
	}
	return pieces
}

// match finds a quote that holds the block at an offset of text, and starts no earlier than floor. It may give nil.
func (c *Corpus) match(text []byte, floor, at int) (found *pb.Piece, start int) {
	known, isKnown := c.blocks[hash(text[at:])]
	if !isKnown {
		return nil, 0
	}
	source := c.sources[known.source]
	offset := int(known.offset)
	after := CommonPrefix(source[offset:], text[at:])
	before := CommonSuffix(source[:offset], text[floor:at])
	if after < block || before+after < shortestQuote {
		return nil, 0
	}
	return &pb.Piece{Source: known.source, Offset: uint64(offset - before), Length: uint64(before + after)}, at - before
}

// Text puts together pieces, which may come from outside. It copies nothing.
func (c *Corpus) Text(pieces []*pb.Piece) (Text, error) {
	return join(pieces, c.source)
}

// source gives nil if the corpus lacks the one that a piece names.
func (c *Corpus) source(piece *pb.Piece) []byte {
	if int(piece.GetSource()) >= len(c.sources) {
		return nil
	}
	return c.sources[piece.GetSource()]
}

// CommonPrefix counts the bytes that a and b start with alike.
func CommonPrefix(a, b []byte) int {
	const step = 256
	n := 0
	limit := min(len(a), len(b))
	for n+step <= limit && bytes.Equal(a[n:n+step], b[n:n+step]) {
		n += step
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

// CommonSuffix counts the bytes that a and b end with alike.
func CommonSuffix(a, b []byte) int {
	n := 0
	limit := min(len(a), len(b))
	for n < limit && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
