package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var errTruncated = errors.New("the archive is truncated: it lacks its trailer")

// Thread is one thread of an archive.
type Thread struct {
	ID         string
	file       io.ReaderAt
	start, end int64
}

// Open checks a whole archive and lists its threads. It believes no length before the checksum has
// matched, and holds one part in memory at a time.
func Open(file io.ReaderAt, size int64) ([]Thread, error) {
	trailer, err := checkEnvelope(file, size)
	if err != nil {
		return nil, err
	}
	var threads []Thread
	var sequence sequence
	end := size - trailerSize
	for at := int64(headerSize); at < end; {
		part, next, err := readPart(file, at, end)
		if err != nil {
			return nil, err
		}
		if sequence.open == "" {
			threads = append(threads, Thread{ID: part.GetThreadId(), file: file, start: at})
		}
		if err := sequence.add(part); err != nil {
			return nil, damaged(err)
		}
		threads[len(threads)-1].end = next
		at = next
	}
	if err := sequence.finish(); err != nil {
		return nil, damaged(err)
	}
	counts := trailer[len(magic):]
	if binary.BigEndian.Uint64(counts) != sequence.threads() || binary.BigEndian.Uint64(counts[8:]) != sequence.parts {
		return nil, damaged(errors.New("its trailer counts other threads or parts than it holds"))
	}
	return threads, nil
}

func damaged(cause error) error { return fmt.Errorf("the archive is damaged: %w", cause) }

// checkEnvelope checks the header and the checksum, and returns the trailer.
func checkEnvelope(file io.ReaderAt, size int64) ([]byte, error) {
	header, err := readAt(file, 0, min(max(size, 0), headerSize))
	switch {
	case err != nil:
		return nil, err
	case len(header) == 0:
		return nil, errors.New("the archive is empty")
	case !bytes.HasPrefix(header, []byte(magic)) && !bytes.HasPrefix([]byte(magic), header):
		return nil, errors.New("this is not a Stepmesh archive")
	case size < headerSize+trailerSize:
		return nil, errTruncated
	}
	if found := binary.BigEndian.Uint32(header[len(magic):]); found != version {
		return nil, fmt.Errorf("the archive has format version %d, and this Stepmesh reads version %d", found, version)
	}
	trailer, err := readAt(file, size-trailerSize, trailerSize)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(trailer, []byte(magic)) {
		return nil, errTruncated
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size-sha256.Size)); err != nil {
		return nil, err
	}
	if !bytes.HasSuffix(trailer, sum.Sum(nil)) {
		return nil, damaged(errors.New("its checksum does not match"))
	}
	return trailer, nil
}

// readPart reads the part at an offset, which must lie wholly before end.
func readPart(file io.ReaderAt, at, end int64) (part *pb.ThreadPart, next int64, err error) {
	prefix, err := readAt(file, at, lengthSize)
	if err != nil {
		return nil, 0, err
	}
	length := int64(binary.BigEndian.Uint32(prefix))
	next = at + lengthSize + length
	if next > end || length > maxPart {
		return nil, 0, damaged(fmt.Errorf("the part at byte %d claims to have %d bytes", at, length))
	}
	encoded, err := readAt(file, at+lengthSize, length)
	if err != nil {
		return nil, 0, err
	}
	part = &pb.ThreadPart{}
	if err := proto.Unmarshal(encoded, part); err != nil {
		return nil, 0, damaged(fmt.Errorf("the part at byte %d: %w", at, err))
	}
	return part, next, nil
}

func readAt(file io.ReaderAt, at, length int64) ([]byte, error) {
	data := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(file, at, length), data); err != nil {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	return data, nil
}

// Parts reads the thread's parts from the file, anew each time. An error ends them.
func (t Thread) Parts() iter.Seq2[*pb.ThreadPart, error] {
	return func(yield func(*pb.ThreadPart, error) bool) {
		for at := t.start; at < t.end; {
			part, next, err := readPart(t.file, at, t.end)
			if !yield(part, err) || err != nil {
				return
			}
			at = next
		}
	}
}
