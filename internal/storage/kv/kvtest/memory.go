// Package kvtest holds the contract suite that every kv.Store passes, and the model that it is
// compared with.
package kvtest

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Memory is a kv.Store with no goroutines, clock or I/O. It runs operations in the order given.
// Unlike a real backend it can afford to check an INSERT, and panics if one changes a value.
type Memory struct {
	mu     sync.Mutex
	tables map[string]table
	closed bool
}

// table is sorted by key.
type table []entry

type entry struct{ key, value []byte }

var _ kv.Store = (*Memory)(nil)

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{tables: map[string]table{}} }

// Do implements kv.Store.
func (m *Memory) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	outcomes := make([]*pb.Outcome, len(ops))
	for i, op := range ops {
		switch err := kv.Validate(op); {
		case err != nil:
			outcomes[i] = kv.Failure(err)
		case ctx.Err() != nil:
			outcomes[i] = kv.Failure(ctx.Err())
		case m.closed:
			outcomes[i] = kv.Unavailable("the store is closed")
		case op.GetRead() != nil:
			outcomes[i] = m.read(op)
		default:
			outcomes[i] = m.commit(op)
		}
	}
	return outcomes
}

// Inspect implements kv.Store.
func (m *Memory) Inspect(context.Context) []*pb.Check {
	return []*pb.Check{
		{Name: "memory store", Level: pb.CheckLevel_CHECK_LEVEL_OK, Detail: "nothing outlives the process"},
	}
}

// Close makes later operations UNAVAILABLE.
func (m *Memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	return nil
}

func (m *Memory) read(op *pb.Operation) *pb.Outcome {
	read := op.GetRead()
	t := m.tables[kv.TableID(op, read.GetTable())]
	from, to := t.span(read.GetStart(), read.GetEnd())
	if read.GetCount() {
		return kv.Counted(to - from)
	}
	order := slices.All[table]
	if read.GetReverse() {
		order = slices.Backward[table]
	}
	page := kv.NewPage(read)
	for _, e := range order(t[from:to]) {
		if !page.Add(bytes.Clone(e.key), bytes.Clone(e.value)) {
			break
		}
	}
	return page.Outcome
}

func (m *Memory) commit(op *pb.Operation) *pb.Outcome {
	guard := op.GetCommit().GetGuard()
	if guard != nil {
		if t := m.tables[kv.TableID(op, guard.GetTable())]; !t.holds(guard.GetKey(), guard.GetExpect()) {
			return &pb.Outcome{Refused: !t.holds(guard.GetKey(), guard.GetNext())}
		}
	}
	for _, mutation := range op.GetCommit().GetMutations() {
		m.mutate(op, mutation)
	}
	if guard != nil {
		advance := &pb.Mutation{
			Kind:  pb.MutationKind_MUTATION_KIND_PUT,
			Table: guard.GetTable(),
			Key:   guard.GetKey(),
			Value: guard.GetNext(),
		}
		if len(guard.GetNext()) == 0 {
			advance.Kind = pb.MutationKind_MUTATION_KIND_DELETE
		}
		m.mutate(op, advance)
	}
	return &pb.Outcome{}
}

func (m *Memory) mutate(op *pb.Operation, mutation *pb.Mutation) {
	id := kv.TableID(op, mutation.GetTable())
	t := m.tables[id]
	at, found := t.find(mutation.GetKey())
	switch kind := mutation.GetKind(); kind {
	case pb.MutationKind_MUTATION_KIND_PUT, pb.MutationKind_MUTATION_KIND_INSERT:
		if !found {
			t = slices.Insert(t, at, entry{key: bytes.Clone(mutation.GetKey())})
		} else if kind == pb.MutationKind_MUTATION_KIND_INSERT && !bytes.Equal(t[at].value, mutation.GetValue()) {
			panic("kvtest: INSERT changes the value of a key in " + id +
				", which Redis would then hold twice: " + mutation.String())
		}
		t[at].value = bytes.Clone(mutation.GetValue())
	case pb.MutationKind_MUTATION_KIND_DELETE:
		if found {
			t = slices.Delete(t, at, at+1)
		}
	case pb.MutationKind_MUTATION_KIND_DELETE_RANGE:
		from, to := t.span(mutation.GetKey(), mutation.GetEnd())
		t = slices.Delete(t, from, to)
	case pb.MutationKind_MUTATION_KIND_DROP_TABLE:
		t = nil
	case pb.MutationKind_MUTATION_KIND_REPLACE_TABLE:
		source := kv.TableID(op, mutation.GetSourceTable())
		t = m.tables[source]
		delete(m.tables, source)
	}
	if len(t) == 0 {
		delete(m.tables, id)
	} else {
		m.tables[id] = t
	}
}

func (t table) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(t, key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
}

func (t table) span(start, end []byte) (from, to int) {
	from, _ = t.find(start)
	if len(end) == 0 {
		return from, len(t)
	}
	to, _ = t.find(end)
	return from, max(from, to)
}

func (t table) holds(key, want []byte) bool {
	at, found := t.find(key)
	if len(want) == 0 {
		return !found
	}
	return found && bytes.Equal(t[at].value, want)
}
