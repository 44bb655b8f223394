package kvtest

import (
	"math/rand/v2"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	randomSeeds  = 3
	randomRounds = 150
)

// matchesModel sends the same batches to the store and to a Memory. The operations of a batch are
// in different partitions, so their order cannot matter.
func matchesModel(s Sandbox) {
	for seed := range uint64(randomSeeds) {
		model := NewSandbox(s.TB, NewMemory())
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), tables: []string{"t", "u", "_" + model.Namespace}}
		partitions := []uint32{0, 1, 2, kv.Partitions - 1}
		compare := func(round int, ops []*pb.Operation) {
			want := model.Store.Do(s.TB.Context(), ops...)
			got := s.Store.Do(s.TB.Context(), ops...)
			for i, op := range ops {
				if !proto.Equal(got[i], want[i]) {
					s.TB.Fatalf("seed %d, round %d: {%.2000v}\n got {%.2000v}\nwant {%.2000v}", seed, round, op,
						got[i], want[i])
				}
			}
		}
		for round := range randomRounds {
			var commits, reads []*pb.Operation
			for _, p := range partitions {
				commits = append(commits, g.commit(model.In(p)))
				read := model.In(p).Read(g.table(), g.bound(), g.bound(), 1+g.Uint32N(12))
				read.GetRead().Reverse = g.IntN(2) == 0
				reads = append(reads, read)
				for _, table := range g.tables {
					reads = append(reads, model.In(p).Read(table, "", "", kv.MaxReadLimit))
				}
			}
			compare(round, commits)
			if g.IntN(4) == 0 {
				compare(round, commits)
			}
			compare(round, reads)
		}
	}
}

type generator struct {
	*rand.Rand
	tables []string
}

func (g *generator) table() string { return g.tables[g.IntN(len(g.tables))] }

// text is short and made of the bytes that encodings treat specially, so that keys collide.
func (g *generator) text(shortest int) string {
	const alphabet = "\x00\x01\x02a\xff"
	text := make([]byte, shortest+g.IntN(3-shortest))
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(text)
}

func (g *generator) key() string   { return g.text(1) }
func (g *generator) bound() string { return g.text(0) }

// value is sometimes long enough to change how a backend lays a table out.
func (g *generator) value() string {
	if g.IntN(30) == 0 {
		return strings.Repeat(g.text(1), 100+g.IntN(9000))
	}
	return g.text(0)
}

func (g *generator) commit(model Sandbox) *pb.Operation {
	var guard *pb.Guard
	if g.IntN(4) > 0 {
		table := g.table()
		key := g.key()
		guard = Guard(table, key, g.value(), g.value())
		if g.IntN(4) > 0 {
			guard.Expect = nil
			for _, e := range model.Must(model.Read(table, key, key+"\x00", 1)).GetEntries() {
				guard.Expect = e.GetValue()
			}
		}
	}
	var mutations []*pb.Mutation
	for range g.IntN(10) {
		mutations = append(mutations, g.mutation())
	}
	op := model.Commit(guard, mutations...)
	op.GetCommit().Urgent = g.IntN(4) == 0
	return op
}

func (g *generator) mutation() *pb.Mutation {
	switch roll := g.IntN(60); {
	case roll < 30:
		return Put(g.table(), g.key(), g.value())
	case roll < 45:
		// Nothing else writes keys of this length, and each has one value, as INSERT requires.
		key := g.key() + "ins"
		return Insert(g.table(), key, key)
	case roll < 54:
		return Delete(g.table(), g.key())
	case roll < 57:
		return DeleteRange(g.table(), g.bound(), g.bound())
	case roll < 58:
		return Drop(g.table())
	default:
		order := g.Perm(len(g.tables))
		return Replace(g.tables[order[0]], g.tables[order[1]])
	}
}
