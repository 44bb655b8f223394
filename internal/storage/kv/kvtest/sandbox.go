package kvtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Sandbox builds and checks operations in one namespace and partition of a store.
type Sandbox struct {
	TB        testing.TB
	Store     kv.Store
	Namespace string
	Partition uint32
}

// NewSandbox picks a namespace that nothing else uses.
func NewSandbox(tb testing.TB, store kv.Store) Sandbox {
	return Sandbox{TB: tb, Store: store, Namespace: strings.ToLower(rand.Text()), Partition: 7}
}

// In returns the same sandbox in another partition.
func (s Sandbox) In(partition uint32) Sandbox {
	s.Partition = partition
	return s
}

// Commit builds a commit. The guard may be nil.
func (s Sandbox) Commit(guard *pb.Guard, mutations ...*pb.Mutation) *pb.Operation {
	return &pb.Operation{Namespace: s.Namespace, Partition: s.Partition, Kind: &pb.Operation_Commit{
		Commit: &pb.Commit{Guard: guard, Mutations: mutations},
	}}
}

// Read builds a read.
func (s Sandbox) Read(table, start, end string, limit uint32) *pb.Operation {
	return &pb.Operation{Namespace: s.Namespace, Partition: s.Partition, Kind: &pb.Operation_Read{
		Read: &pb.Read{Table: table, Start: []byte(start), End: []byte(end), Limit: limit},
	}}
}

// ReadBackward builds a read that starts from the last key.
func (s Sandbox) ReadBackward(table, start, end string, limit uint32) *pb.Operation {
	op := s.Read(table, start, end, limit)
	op.GetRead().Reverse = true
	return op
}

// What wantRead expects of an outcome's `more`.
const (
	lastPage  = false
	morePages = true
)

// Try runs one operation and returns its failure as an error, with a refusal counting as one.
func (s Sandbox) Try(ctx context.Context, op *pb.Operation) error {
	outcome := s.Store.Do(ctx, op)[0]
	if outcome.GetRefused() {
		return fmt.Errorf("the guard %v was refused", op.GetCommit().GetGuard())
	}
	return fault.From(outcome.GetError())
}

// Must runs one operation, and ends the test if it fails.
func (s Sandbox) Must(op *pb.Operation) *pb.Outcome {
	s.TB.Helper()
	outcome := s.Store.Do(s.TB.Context(), op)[0]
	if outcome.GetError() != nil {
		s.TB.Fatalf("operation failed: %v", outcome.GetError())
	}
	return outcome
}

// Apply runs a commit that must succeed.
func (s Sandbox) Apply(guard *pb.Guard, mutations ...*pb.Mutation) {
	s.TB.Helper()
	if err := s.Try(s.TB.Context(), s.Commit(guard, mutations...)); err != nil {
		s.TB.Fatal(err)
	}
}

// WantRefused runs a commit whose guard must not hold.
func (s Sandbox) WantRefused(guard *pb.Guard, mutations ...*pb.Mutation) {
	s.TB.Helper()
	if !s.Must(s.Commit(guard, mutations...)).GetRefused() {
		s.TB.Fatalf("the guard %v was not refused", guard)
	}
}

// WantCode runs an operation that must fail with the code, and returns the message.
func (s Sandbox) WantCode(code pb.ErrorCode, op *pb.Operation) string {
	s.TB.Helper()
	outcome := s.Store.Do(s.TB.Context(), op)[0]
	if outcome.GetError().GetCode() != code {
		s.TB.Fatalf("got outcome {%v}, want %v", outcome, code)
	}
	return outcome.GetError().GetMessage()
}

// WantTable compares a whole table with entries written as "key=value".
func (s Sandbox) WantTable(table string, want ...string) {
	s.TB.Helper()
	s.wantRead(s.Read(table, "", "", kv.MaxReadLimit), lastPage, want...)
}

func (s Sandbox) wantRead(op *pb.Operation, more bool, want ...string) {
	s.TB.Helper()
	outcome := s.Must(op)
	var got []string
	for _, e := range outcome.GetEntries() {
		got = append(got, string(e.GetKey())+"="+string(e.GetValue()))
	}
	if !slices.Equal(got, want) || outcome.GetMore() != more {
		s.TB.Fatalf("read {%v}\n got %.80q, more %v\nwant %.80q, more %v", op.GetRead(), got, outcome.GetMore(),
			want, more)
	}
}

// Guard builds a guard.
func Guard(table, key, expect, next string) *pb.Guard {
	return &pb.Guard{Table: table, Key: []byte(key), Expect: []byte(expect), Next: []byte(next)}
}

// Put builds a PUT.
func Put(table, key, value string) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_PUT, Table: table, Key: []byte(key), Value: []byte(value)}
}

// Insert builds an INSERT.
func Insert(table, key, value string) *pb.Mutation {
	return &pb.Mutation{
		Kind:  pb.MutationKind_MUTATION_KIND_INSERT,
		Table: table,
		Key:   []byte(key),
		Value: []byte(value),
	}
}

// Delete builds a DELETE.
func Delete(table, key string) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_DELETE, Table: table, Key: []byte(key)}
}

// DeleteRange builds a DELETE_RANGE.
func DeleteRange(table, start, end string) *pb.Mutation {
	return &pb.Mutation{
		Kind:  pb.MutationKind_MUTATION_KIND_DELETE_RANGE,
		Table: table,
		Key:   []byte(start),
		End:   []byte(end),
	}
}

// Drop builds a DROP_TABLE.
func Drop(table string) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_DROP_TABLE, Table: table}
}

// Replace builds a REPLACE_TABLE.
func Replace(table, source string) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_REPLACE_TABLE, Table: table, SourceTable: source}
}
