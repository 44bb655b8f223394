package kv

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// TableID names a table across namespaces and partitions, as `namespace:{partition}:table`.
// A shared table has `_` for its namespace. This is part of the storage format.
func TableID(op *pb.Operation, table string) string {
	namespace := op.GetNamespace()
	if strings.HasPrefix(table, "_") {
		namespace = "_"
	}
	return namespace + ":{" + strconv.Itoa(int(op.GetPartition())) + "}:" + table
}

// InRange reports whether start <= key < end. An empty end has no bound.
func InRange(key, start, end []byte) bool {
	return bytes.Compare(key, start) >= 0 && (len(end) == 0 || bytes.Compare(key, end) < 0)
}

// Failure is the outcome of an operation that failed with err.
func Failure(err error) *pb.Outcome { return &pb.Outcome{Error: fault.Of(err)} }

// Unavailable is the outcome of an operation that may or may not have run.
func Unavailable(format string, args ...any) *pb.Outcome {
	return Failure(fault.New(fault.Unavailable, format, args...))
}

// Counted is the outcome of a read that asks for a count.
func Counted(entries int) *pb.Outcome { return &pb.Outcome{Count: new(uint64(entries))} }

// Page collects the entries of a read, up to its limit and MaxReadBytes.
type Page struct {
	Outcome *pb.Outcome
	limit   int
	bytes   int
}

// NewPage returns an empty page for a read.
func NewPage(read *pb.Read) Page { return Page{Outcome: &pb.Outcome{}, limit: int(read.GetLimit())} }

// Add keeps key and value, without copying them, and reports whether there is room for more.
func (p *Page) Add(key, value []byte) bool {
	p.Outcome.Entries = append(p.Outcome.Entries, &pb.Entry{Key: key, Value: value})
	p.bytes += len(key) + len(value)
	p.Outcome.More = len(p.Outcome.Entries) >= p.limit || p.bytes > MaxReadBytes
	return !p.Outcome.More
}
