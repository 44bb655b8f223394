package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// smallestDiff is the size below which a delta saves too little to be worth finding.
	smallestDiff = 192
	// block is the shortest stretch that Diff looks for in the middle of a text.
	block = 32
	// editOverhead is about what an edit takes beyond its inserted bytes.
	editOverhead = 12
	// maxText stops a damaged delta from building a text larger than any real one.
	maxText = 1 << 30
)

// ErrBadDelta is returned for a delta that does not fit the text it is applied to.
var ErrBadDelta = errors.New("the delta does not fit its base")

// Diff finds a delta from old to next, in linear time. It shares no memory with either.
func Diff(old, next []byte) *pb.Delta {
	prefix := quote.CommonPrefix(old, next)
	suffix := quote.CommonSuffix(old[prefix:], next[prefix:])
	// An append is best said as "all but the closing bracket", which Patch does in place.
	if len(old) > 0 && prefix >= len(old)-1 && len(next) >= len(old) {
		prefix = len(old) - 1
		suffix = 0
	}
	edit := &pb.Edit{Length: uint64(prefix)}
	delta := &pb.Delta{Edits: []*pb.Edit{edit}}
	index := indexBlocks(old, prefix, len(old)-suffix)
	copied := prefix
	end := len(next) - suffix
	misses := 0
	for at := prefix; index != nil && at+block <= end; {
		from := int(index[bucket(next[at:], len(index))]) - 1
		if from < 0 || !bytes.Equal(old[from:from+block], next[at:at+block]) {
			// Hurry through new text. An odd stride still meets every alignment of a block.
			misses++
			at += 1 + 2*min(misses>>9, 16)
			continue
		}
		start := max(at, copied)
		from += start - at
		// The match may begin before its block.
		for start > copied && from > 0 && old[from-1] == next[start-1] {
			start--
			from--
		}
		length := quote.CommonPrefix(old[from:], next[start:end])
		if length < block {
			at++
			continue
		}
		edit.Insert = bytes.Clone(next[copied:start])
		edit = &pb.Edit{Offset: uint64(from), Length: uint64(length)}
		delta.Edits = append(delta.Edits, edit)
		// Among items that look alike, a match may be with the wrong one. The block that spans
		// the first difference tells them apart, so the search goes on from before the match's end.
		copied = start + length
		misses = 0
		at = copied - block + 1
	}
	edit.Insert = bytes.Clone(next[copied:end])
	if suffix > 0 {
		delta.Edits = append(delta.Edits, &pb.Edit{Offset: uint64(len(old) - suffix), Length: uint64(suffix)})
	}
	return delta
}

// indexBlocks makes a hash table of the blocks in text[from:to]. An entry is an offset plus one.
func indexBlocks(text []byte, from, to int) []uint32 {
	if to-from < block {
		return nil
	}
	index := make([]uint32, 2<<bits.Len(uint((to-from)/block)))
	for at := from; at+block <= to; at += block {
		if entry := &index[bucket(text[at:], len(index))]; *entry == 0 {
			*entry = uint32(at) + 1
		}
	}
	return index
}

// bucket hashes the block that text starts with. buckets is a power of two.
func bucket(text []byte, buckets int) int {
	var hash uint64
	for at := 0; at < block; at += 8 {
		hash = (bits.RotateLeft64(hash, 23) ^ binary.LittleEndian.Uint64(text[at:])) * 0x9E3779B97F4A7C15
	}
	return int(hash>>32) & (buckets - 1)
}

// Patch applies a delta, which may come from outside.
func (v *Value) Patch(delta *pb.Delta) (*Value, error) {
	edits := delta.GetEdits()
	if len(edits) == 1 && v.isAppend(edits[0]) {
		v.lineage.mu.Lock()
		defer v.lineage.mu.Unlock()
		return v.grow(edits[0].GetInsert(), nil), nil
	}
	old := v.Bytes()
	size := uint64(0)
	for _, edit := range edits {
		if edit.GetOffset() > uint64(len(old)) || edit.GetLength() > uint64(len(old))-edit.GetOffset() {
			return nil, ErrBadDelta
		}
		size += edit.GetLength() + uint64(len(edit.GetInsert()))
	}
	if size == 0 || size > maxText {
		return nil, ErrBadDelta
	}
	text := make([]byte, 0, size)
	for _, edit := range edits {
		text = append(append(text, old[edit.GetOffset():][:edit.GetLength()]...), edit.GetInsert()...)
	}
	next := New(text)
	next.base = v
	next.delta = delta
	return next, nil
}

// isAppend reports whether an edit keeps all but the last byte, and makes the text longer.
func (v *Value) isAppend(edit *pb.Edit) bool {
	return edit.GetOffset() == 0 && edit.GetLength() == uint64(len(v.head)) && len(edit.GetInsert()) > 1
}

func deltaSize(delta *pb.Delta) int {
	size := 0
	for _, edit := range delta.GetEdits() {
		size += editOverhead + len(edit.GetInsert())
	}
	return size
}

// patchCost is what applying the delta takes beyond reading it, in bytes read: anything but an
// append copies the text, and copying is far quicker than reading from the store.
func patchCost(delta *pb.Delta, textSize int) int {
	if len(delta.GetEdits()) == 1 {
		return 0
	}
	return textSize / 128
}
