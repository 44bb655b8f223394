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

// Contents is an archive that has been checked.
type Contents struct {
	Threads []Thread
	file    io.ReaderAt
	// sharedEnd is where the shared parts end.
	sharedEnd int64
}

// Open checks a whole archive and lists its threads. It believes no length before the checksum has
// matched, and holds one part in memory at a time.
func Open(file io.ReaderAt, size int64) (Contents, error) {
	version, trailer, err := checkEnvelope(file, size)
	if err != nil {
		return Contents{}, err
	}
	c := Contents{file: file, sharedEnd: headerSize}
	var sequence sequence
	end := size - trailerSize
	for at := int64(headerSize); at < end; {
		f, err := readFrame(file, at, end)
		if err != nil {
			return Contents{}, err
		}
		if err := c.list(f, &sequence, version); err != nil {
			return Contents{}, damaged(err)
		}
		at = f.end
	}
	if err := sequence.finish(); err != nil {
		return Contents{}, damaged(err)
	}
	counts := trailer[len(magic):]
	if binary.BigEndian.Uint64(counts) != sequence.threads() || binary.BigEndian.Uint64(counts[8:]) != sequence.parts {
		return Contents{}, damaged(errors.New("its trailer counts other threads or parts than it holds"))
	}
	return c, nil
}

// list notes where a part is, and checks that it is in its place.
func (c *Contents) list(f frame, sequence *sequence, version uint32) error {
	if f.shared != nil {
		c.sharedEnd = f.end
		return sequence.addShared(version)
	}
	if sequence.open == "" {
		c.Threads = append(c.Threads, Thread{ID: f.thread.GetThreadId(), file: c.file, start: f.start})
	}
	c.Threads[len(c.Threads)-1].end = f.end
	return sequence.add(f.thread)
}

func damaged(cause error) error { return fmt.Errorf("the archive is damaged: %w", cause) }

// checkEnvelope checks the header and the checksum, and returns the version and the trailer.
func checkEnvelope(file io.ReaderAt, size int64) (version uint32, trailer []byte, err error) {
	header, err := readAt(file, 0, min(max(size, 0), headerSize))
	switch {
	case err != nil:
		return 0, nil, err
	case len(header) == 0:
		return 0, nil, errors.New("the archive is empty")
	case !bytes.HasPrefix(header, []byte(magic)) && !bytes.HasPrefix([]byte(magic), header):
		return 0, nil, errors.New("this is not a Stepmesh archive")
	case size < headerSize+trailerSize:
		return 0, nil, errTruncated
	}
	version = binary.BigEndian.Uint32(header[len(magic):])
	if version < threadsVersion || version > sharedVersion {
		return 0, nil, fmt.Errorf("the archive has format version %d, and this Stepmesh reads versions %d to %d",
			version, threadsVersion, sharedVersion)
	}
	trailer, err = readAt(file, size-trailerSize, trailerSize)
	if err != nil {
		return 0, nil, err
	}
	if !bytes.HasPrefix(trailer, []byte(magic)) {
		return 0, nil, errTruncated
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size-sha256.Size)); err != nil {
		return 0, nil, err
	}
	if !bytes.HasSuffix(trailer, sum.Sum(nil)) {
		return 0, nil, damaged(errors.New("its checksum does not match"))
	}
	return version, trailer, nil
}

// frame is a part of either kind, and where it is.
type frame struct {
	thread     *pb.ThreadPart
	shared     *pb.SharedPart
	start, end int64
}

// readFrame reads the part at an offset, which must lie wholly before end.
func readFrame(file io.ReaderAt, at, end int64) (frame, error) {
	prefix, err := readAt(file, at, lengthSize)
	if err != nil {
		return frame{}, err
	}
	marked := binary.BigEndian.Uint32(prefix)
	length := int64(marked &^ sharedBit)
	f := frame{start: at, end: at + lengthSize + length}
	if f.end > end || length > maxPart {
		return frame{}, damaged(fmt.Errorf("the part at byte %d claims to have %d bytes", at, length))
	}
	encoded, err := readAt(file, at+lengthSize, length)
	if err != nil {
		return frame{}, err
	}
	if marked&sharedBit != 0 {
		f.shared = &pb.SharedPart{}
		err = proto.Unmarshal(encoded, f.shared)
	} else {
		f.thread = &pb.ThreadPart{}
		err = proto.Unmarshal(encoded, f.thread)
	}
	if err != nil {
		return frame{}, damaged(fmt.Errorf("the part at byte %d: %w", at, err))
	}
	return f, nil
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
	return parts(t.file, t.start, t.end, func(f frame) *pb.ThreadPart { return f.thread })
}

// Shared reads the shared parts in the same way.
func (c Contents) Shared() iter.Seq2[*pb.SharedPart, error] {
	return parts(c.file, headerSize, c.sharedEnd, func(f frame) *pb.SharedPart { return f.shared })
}

func parts[P any](file io.ReaderAt, start, end int64, pick func(frame) P) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		for at := start; at < end; {
			f, err := readFrame(file, at, end)
			if !yield(pick(f), err) || err != nil {
				return
			}
			at = f.end
		}
	}
}
