package postgreskv

import (
	"hash/crc32"
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The kinds of step, as commit.sql numbers them.
const (
	stepGuard int32 = iota + 1
	stepPut
	stepDeleteRange
	stepDrop
	stepReplace
)

// lockCount is how many locks all tables share. PostgreSQL has room for only a few thousand, however many tables
// a batch touches. Replicas must agree on a table's lock, so this and the hash are part of the storage format.
const lockCount = 1024

// plan is a batch of commits as the arguments of commit.sql. Places in its arrays count from 1, as SQL's do.
type plan struct {
	names  []string
	places map[string]int32

	kinds, targets, others []int32
	keys, texts            [][]byte
	// guarded gives, for each guard's step, the index of its operation.
	guarded map[int32]int
}

// step is one element of each of a plan's arrays.
type step struct {
	kind, target, other int32
	key, text           []byte
}

func newPlan(ops []*pb.Operation) *plan {
	p := &plan{places: map[string]int32{}, guarded: map[int32]int{}}
	for i, op := range ops {
		p.addCommit(i, op)
	}
	return p
}

func (p *plan) addCommit(index int, op *pb.Operation) {
	guard := op.GetCommit().GetGuard()
	mutations := op.GetCommit().GetMutations()
	if guard != nil {
		own := int32(len(p.kinds) + 1)
		last := own + int32(len(mutations)) + 1
		p.guarded[own] = index
		p.add(step{
			kind: stepGuard, target: p.place(op, guard.GetTable()), other: last,
			key: guard.GetKey(), text: guard.GetExpect(),
		})
	}
	for _, m := range mutations {
		p.addMutation(op, m)
	}
	if guard != nil {
		p.addMutation(op, advance(guard))
	}
}

// advance is the mutation that gives a guard's key its next value.
func advance(guard *pb.Guard) *pb.Mutation {
	kind := pb.MutationKind_MUTATION_KIND_PUT
	if len(guard.GetNext()) == 0 {
		kind = pb.MutationKind_MUTATION_KIND_DELETE
	}
	return &pb.Mutation{Kind: kind, Table: guard.GetTable(), Key: guard.GetKey(), Value: guard.GetNext()}
}

func (p *plan) addMutation(op *pb.Operation, m *pb.Mutation) {
	target := p.place(op, m.GetTable())
	switch m.GetKind() {
	case pb.MutationKind_MUTATION_KIND_DELETE:
		p.add(step{kind: stepDeleteRange, target: target, key: m.GetKey(), text: slices.Concat(m.GetKey(), []byte{0})})
	case pb.MutationKind_MUTATION_KIND_DELETE_RANGE:
		p.add(step{kind: stepDeleteRange, target: target, key: m.GetKey(), text: m.GetEnd()})
	case pb.MutationKind_MUTATION_KIND_DROP_TABLE:
		p.add(step{kind: stepDrop, target: target})
	case pb.MutationKind_MUTATION_KIND_REPLACE_TABLE:
		p.add(step{kind: stepReplace, target: target, other: p.place(op, m.GetSourceTable())})
	default:
		p.add(step{kind: stepPut, target: target, key: m.GetKey(), text: m.GetValue()})
	}
}

func (p *plan) add(s step) {
	p.kinds = append(p.kinds, s.kind)
	p.targets = append(p.targets, s.target)
	p.others = append(p.others, s.other)
	p.keys = append(p.keys, notNull(s.key))
	p.texts = append(p.texts, notNull(s.text))
}

// place finds a table in names, and adds it if it is not there.
func (p *plan) place(op *pb.Operation, table string) int32 {
	name := kv.TableID(op, table)
	if p.places[name] == 0 {
		p.names = append(p.names, name)
		p.places[name] = int32(len(p.names))
	}
	return p.places[name]
}

// locks lists the locks of the plan's tables, in the order in which every batch takes them.
func (p *plan) locks() []int32 {
	locks := make([]int32, len(p.names))
	for i, name := range p.names {
		locks[i] = int32(crc32.ChecksumIEEE([]byte(name)) % lockCount)
	}
	slices.Sort(locks)
	return slices.Compact(locks)
}
