package boltkv

import (
	"bytes"

	bolt "go.etcd.io/bbolt"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func read(tx *bolt.Tx, op *pb.Operation) (*pb.Outcome, error) {
	r := op.GetRead()
	if r.GetCount() {
		count := 0
		openTable(tx, op, r.GetTable()).scan(r.GetStart(), r.GetEnd(), r.GetReverse(), func(_, _ []byte) bool {
			count++
			return true
		})
		return kv.Counted(count), nil
	}
	page := kv.NewPage(r)
	openTable(tx, op, r.GetTable()).scan(r.GetStart(), r.GetEnd(), r.GetReverse(), func(key, value []byte) bool {
		return page.Add(bytes.Clone(key), bytes.Clone(value))
	})
	return page.Outcome, nil
}

func commit(tx *bolt.Tx, op *pb.Operation) (*pb.Outcome, error) {
	tables := map[string]*table{}
	open := func(name string) *table {
		if tables[name] == nil {
			tables[name] = openTable(tx, op, name)
		}
		return tables[name]
	}

	guard := op.GetCommit().GetGuard()
	if guard != nil {
		if t := open(guard.GetTable()); !t.holds(guard.GetKey(), guard.GetExpect()) {
			return &pb.Outcome{Refused: !t.holds(guard.GetKey(), guard.GetNext())}, nil
		}
	}
	for _, m := range op.GetCommit().GetMutations() {
		if err := mutate(open, m); err != nil {
			return nil, err
		}
	}
	if guard != nil {
		if err := advance(open(guard.GetTable()), guard); err != nil {
			return nil, err
		}
	}
	for _, t := range tables {
		if err := t.dropIfEmpty(); err != nil {
			return nil, err
		}
	}
	return &pb.Outcome{}, nil
}

func mutate(open func(string) *table, m *pb.Mutation) error {
	t := open(m.GetTable())
	switch m.GetKind() {
	case pb.MutationKind_MUTATION_KIND_DELETE:
		return t.remove(m.GetKey())
	case pb.MutationKind_MUTATION_KIND_DELETE_RANGE:
		return t.removeRange(m.GetKey(), m.GetEnd())
	case pb.MutationKind_MUTATION_KIND_DROP_TABLE:
		return t.drop()
	case pb.MutationKind_MUTATION_KIND_REPLACE_TABLE:
		return t.replaceWith(open(m.GetSourceTable()))
	default:
		return t.put(m.GetKey(), m.GetValue())
	}
}

func advance(t *table, guard *pb.Guard) error {
	if len(guard.GetNext()) == 0 {
		return t.remove(guard.GetKey())
	}
	return t.put(guard.GetKey(), guard.GetNext())
}
