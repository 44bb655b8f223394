package quote

import (
	"bytes"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Text is a text in parts, whose memory other texts may share. Nobody may change them. Nil is no text.
type Text [][]byte

// Whole is a text in one part, or nil if it is empty.
func Whole(text []byte) Text {
	if len(text) == 0 {
		return nil
	}
	return Text{text}
}

// Len is the size of the text.
func (t Text) Len() int {
	size := 0
	for _, part := range t {
		size += len(part)
	}
	return size
}

// Bytes gives the text in one piece, which must not be changed.
func (t Text) Bytes() []byte {
	switch len(t) {
	case 0:
		return nil
	case 1:
		return t[0]
	}
	return bytes.Join(t, nil)
}

// join puts pieces together. sourceOf gives nil for a source that there is not.
func join(pieces []*pb.Piece, sourceOf func(*pb.Piece) []byte) (Text, error) {
	var text Text
	for _, piece := range pieces {
		if length := piece.GetLength(); length > 0 {
			source := sourceOf(piece)
			size := uint64(len(source))
			if piece.GetOffset() > size || length > size-piece.GetOffset() {
				return nil, ErrBadPiece
			}
			text = append(text, source[piece.GetOffset():][:length:length])
		}
		if len(piece.GetInsert()) > 0 {
			text = append(text, piece.GetInsert())
		}
	}
	return text, nil
}
