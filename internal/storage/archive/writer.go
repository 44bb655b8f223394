package archive

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"

	"google.golang.org/protobuf/proto"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Writer writes an archive. Until Close has succeeded, no reader accepts what it wrote.
type Writer struct {
	// out keeps its first error, and returns it from every later call.
	out      *bufio.Writer
	sum      hash.Hash
	version  uint32
	sequence sequence
}

// NewWriter starts an archive of threads.
func NewWriter(w io.Writer) *Writer { return newWriter(w, threadsVersion) }

// NewSharedWriter starts an archive that may also have shared parts.
func NewSharedWriter(w io.Writer) *Writer { return newWriter(w, sharedVersion) }

func newWriter(w io.Writer, version uint32) *Writer {
	archive := &Writer{out: bufio.NewWriter(w), sum: sha256.New(), version: version}
	_ = archive.write(binary.BigEndian.AppendUint32([]byte(magic), version))
	return archive
}

func (w *Writer) write(data []byte) error {
	w.sum.Write(data)
	_, err := w.out.Write(data)
	return err
}

// Add appends a part, in the order in which a coordinator exports them.
func (w *Writer) Add(part *pb.ThreadPart) error {
	if err := w.sequence.add(part); err != nil {
		return err
	}
	const noMark = 0
	return w.writePart(part, noMark)
}

// AddShared appends a shared part. It must come before all threads.
func (w *Writer) AddShared(part *pb.SharedPart) error {
	if err := w.sequence.addShared(w.version); err != nil {
		return err
	}
	return w.writePart(part, sharedBit)
}

func (w *Writer) writePart(part proto.Message, mark uint32) error {
	frame, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, lengthSize), part)
	if err != nil {
		return err
	}
	length := len(frame) - lengthSize
	if length > maxPart {
		return fmt.Errorf("a part is %d bytes, over the limit of %d", length, maxPart)
	}
	binary.BigEndian.PutUint32(frame, uint32(length)|mark)
	return w.write(frame)
}

// Close writes the trailer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.sequence.finish(); err != nil {
		return err
	}
	counts := binary.BigEndian.AppendUint64([]byte(magic), w.sequence.threads())
	_ = w.write(binary.BigEndian.AppendUint64(counts, w.sequence.parts))
	_, _ = w.out.Write(w.sum.Sum(nil))
	return w.out.Flush()
}
