// Package archive is the file format of exports. Integers are big-endian.
//
//	header   "STEPMESH", and the format version in 4 bytes
//	parts    for each ThreadPart, its length in 4 bytes and its protobuf encoding
//	         (in version 2, a length with its top bit set is that of a SharedPart)
//	trailer  "STEPMESH", the counts of threads and of parts in 8 bytes each, and the SHA-256 of
//	         all that comes before it
//
// A thread's parts are together. Its first part has its id, and its last counts its records. Shared parts
// come before all threads. An archive of threads alone has version 1, which earlier releases read.
package archive

import (
	"crypto/sha256"
	"errors"
	"fmt"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	magic = "STEPMESH"

	threadsVersion = 1
	sharedVersion  = 2
	sharedBit      = 1 << 31

	headerSize  = 8 + 4
	lengthSize  = 4
	trailerSize = 8 + 8 + 8 + sha256.Size
	// maxPart leaves room around the largest value that a coordinator can be set to accept.
	maxPart = 1 << 30
)

// sequence checks that parts add up to whole threads.
type sequence struct {
	// open is the thread whose last part has not come yet.
	open    string
	records uint64
	seen    map[string]bool
	parts   uint64
}

func (s *sequence) add(part *pb.ThreadPart) error {
	switch id := part.GetThreadId(); {
	case s.open == "" && id == "":
		return errors.New("a part belongs to no thread")
	case s.open == "" && s.seen[id]:
		return fmt.Errorf("thread %q comes twice", id)
	case s.open == "":
		if s.seen == nil {
			s.seen = map[string]bool{}
		}
		s.open = id
		s.records = 0
		s.seen[id] = true
	case id != "" && id != s.open:
		return s.finish()
	}
	s.parts++
	s.records += uint64(len(part.GetRecords()))
	if total := part.GetTotalRecords(); total != 0 {
		if total != s.records {
			return fmt.Errorf("thread %q has %d of its %d records", s.open, s.records, total)
		}
		s.open = ""
	}
	return nil
}

func (s *sequence) addShared(version uint32) error {
	if version < sharedVersion || s.threads() > 0 {
		return errors.New("a shared part is out of place")
	}
	s.parts++
	return nil
}

func (s *sequence) finish() error {
	if s.open != "" {
		return fmt.Errorf("thread %q lacks its last part", s.open)
	}
	return nil
}

func (s *sequence) threads() uint64 { return uint64(len(s.seen)) }
