package value

import (
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Excerpts finds the writes of a superstep in the value that they have made, so that they need not be stored again.
type Excerpts struct {
	v *Value
	// from is where the next write is expected, and left counts those that are to come.
	from, left int
}

// ExcerptsAfter is for a number of writes that have made v of old, which may be nil.
func (v *Value) ExcerptsAfter(old *Value, writes int) *Excerpts {
	e := &Excerpts{v: v, left: writes}
	switch {
	case old == nil:
	case old.lineage == v.lineage && old.lineage != noLineage:
		e.from = min(len(old.head), len(v.head))
	default:
		e.from = quote.CommonPrefix(old.head, v.head)
	}
	return e
}

// Next gives the next write as pieces of the value. Its cost depends on the write, except for the last one.
func (e *Excerpts) Next(write *Value) []*pb.Piece {
	e.left--
	if write == e.v {
		return []*pb.Piece{{Length: uint64(write.Len())}}
	}
	// A reducer may change a write a little, as when it gives a message an id.
	const slack = 256
	text := e.v.head
	start := max(e.from-slack, 0)
	end := len(text)
	if write.Len() >= e.v.Len()/8 {
		start = 0
	} else if e.left > 0 {
		end = min(end, e.from+2*write.Len()+slack)
	}
	var pieces []*pb.Piece
	for _, edit := range Diff(text[start:end], write.Bytes()).GetEdits() {
		piece := &pb.Piece{Length: edit.GetLength(), Insert: edit.GetInsert()}
		if edit.GetLength() > 0 {
			piece.Offset = uint64(start) + edit.GetOffset()
		}
		if edit.GetLength() >= block {
			e.from = max(e.from, int(piece.GetOffset()+piece.GetLength()))
		}
		pieces = append(pieces, piece)
	}
	return pieces
}
