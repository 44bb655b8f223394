package rediskv

import (
	"bytes"
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// Lua cannot unpack 8000 words, and every deletion is compared with the waiting entries.
	maxEntriesPerAdd = 256
	// Beyond this many tables, a map finds one faster than a search does.
	maxTablesSearched = 8
)

// program translates a commit into the arguments of commit.lua. It holds back the entries that
// are added to a table for as long as that changes nothing, so that they share one ZADD.
type program struct {
	op     *pb.Operation
	tables []*table
	byName map[string]*table
	words  []any
}

type table struct {
	name    string
	key     any
	waiting []entry
}

type entry struct{ key, member []byte }

// commitWords returns the script call for a commit that has a guard or a mutation.
func (s *Store) commitWords(op *pb.Operation, by naming) []any {
	commit := op.GetCommit()
	guard := commit.GetGuard()
	p := program{op: op, words: make([]any, 0, 16+2*len(commit.GetMutations()))}

	if guard == nil {
		p.words = append(p.words, "", "", "") // the guard's key, and its expected and next members
		p.mutate(commit.GetMutations())
	} else {
		p.mutateGuarded(guard, commit.GetMutations())
	}
	for _, t := range p.tables {
		p.flush(t)
	}
	if s.durability.wanted() && len(guard.GetExpect())+len(guard.GetNext()) == 0 {
		// This may be a repeat that changes nothing, and then waiting would cover nothing.
		p.emit("ZADD", p.tables[0].key, "0", "")
		p.emit("ZREM", p.tables[0].key, "")
	}

	lua := commitScript
	if commit.GetUrgent() {
		lua = urgentScript
	}
	command, name := lua.invoke(by)
	words := append(make([]any, 0, 4+len(p.tables)+len(p.words)), command, name, nil)
	for _, t := range p.tables {
		words = append(words, t.key)
	}
	if s.cluster != nil {
		// While a hash slot migrates, Redis aborts a script at the first command on a missing key, even
		// one that the script has just emptied. Declaring one makes it refuse the script whole.
		words = append(words, absentKey(op))
	}
	words[2] = len(words) - 3 // the count of keys, which follow it
	return append(words, p.words...)
}

// mutateGuarded relies on the script to have removed the guard's old entry.
func (p *program) mutateGuarded(guard *pb.Guard, mutations []*pb.Mutation) {
	t := p.table(guard.GetTable())
	key := guard.GetKey()
	var expected, next []byte
	if len(guard.GetExpect()) > 0 {
		expected = encodeMember(key, guard.GetExpect())
	}
	if len(guard.GetNext()) > 0 {
		next = encodeMember(key, guard.GetNext())
	}
	p.words = append(p.words, appendEscaped(nil, key), expected, next)

	entangled := slices.ContainsFunc(mutations, func(m *pb.Mutation) bool { return writesOrMoves(m, guard) })
	if entangled && expected != nil {
		p.add(t, key, expected)
	}
	p.mutate(mutations)
	if entangled {
		p.deleteRange(t, key, successor(key))
	}
	if next != nil {
		p.add(t, key, next)
	}
}

// writesOrMoves reports whether a mutation may set the guard's key or carry it to another table.
func writesOrMoves(m *pb.Mutation, guard *pb.Guard) bool {
	if m.GetKind() == pb.MutationKind_MUTATION_KIND_REPLACE_TABLE {
		return m.GetTable() == guard.GetTable() || m.GetSourceTable() == guard.GetTable()
	}
	return m.GetTable() == guard.GetTable() && bytes.Equal(m.GetKey(), guard.GetKey())
}

func (p *program) mutate(mutations []*pb.Mutation) {
	for _, m := range mutations {
		t := p.table(m.GetTable())
		key := m.GetKey()
		switch m.GetKind() {
		case pb.MutationKind_MUTATION_KIND_PUT:
			p.deleteRange(t, key, successor(key))
			p.add(t, key, encodeMember(key, m.GetValue()))
		case pb.MutationKind_MUTATION_KIND_INSERT:
			p.add(t, key, encodeMember(key, m.GetValue()))
		case pb.MutationKind_MUTATION_KIND_DELETE:
			p.deleteRange(t, key, successor(key))
		case pb.MutationKind_MUTATION_KIND_DELETE_RANGE:
			p.deleteRange(t, key, m.GetEnd())
		case pb.MutationKind_MUTATION_KIND_DROP_TABLE:
			p.drop(t)
		case pb.MutationKind_MUTATION_KIND_REPLACE_TABLE:
			p.replace(t, p.table(m.GetSourceTable()))
		}
	}
}

func (p *program) table(name string) *table {
	if len(p.tables) <= maxTablesSearched {
		for _, t := range p.tables {
			if t.name == name {
				return t
			}
		}
	} else {
		if p.byName == nil {
			p.byName = map[string]*table{}
		}
		for _, t := range p.tables[len(p.byName):] {
			p.byName[t.name] = t
		}
		if t := p.byName[name]; t != nil {
			return t
		}
	}
	t := &table{name: name, key: redisKey(p.op, name)}
	p.tables = append(p.tables, t)
	return t
}

func (p *program) add(t *table, key, member []byte) {
	if t.waiting == nil {
		t.waiting = make([]entry, 0, 4)
	}
	t.waiting = append(t.waiting, entry{key, member})
	if len(t.waiting) == maxEntriesPerAdd {
		p.flush(t)
	}
}

func (p *program) deleteRange(t *table, start, end []byte) {
	t.waiting = slices.DeleteFunc(t.waiting, func(e entry) bool { return kv.InRange(e.key, start, end) })
	low, high := lexRange(start, end)
	p.emit("ZREMRANGEBYLEX", t.key, low, high)
}

func (p *program) drop(t *table) {
	t.waiting = nil
	p.emit("UNLINK", t.key)
}

// replace adds an empty member, which is no entry, because RENAME fails without a source.
func (p *program) replace(t, source *table) {
	p.drop(t)
	p.add(source, nil, nil)
	p.flush(source)
	p.emit("RENAME", source.key, t.key)
	p.emit("ZREM", t.key, "")
}

func (p *program) flush(t *table) {
	if len(t.waiting) == 0 {
		return
	}
	p.words = append(p.words, 2+2*len(t.waiting), "ZADD", t.key)
	for _, e := range t.waiting {
		p.words = append(p.words, "0", e.member)
	}
	t.waiting = t.waiting[:0]
}

func (p *program) emit(words ...any) {
	p.words = append(append(p.words, len(words)), words...)
}

// repeatProbe returns a commit that a full server accepts, that changes nothing, and that is
// refused unless op is a repeat. It is nil if op cannot be recognised as one.
func repeatProbe(op *pb.Operation) *pb.Operation {
	guard := op.GetCommit().GetGuard()
	if bytes.Equal(guard.GetExpect(), guard.GetNext()) {
		return nil
	}
	probe := &pb.Commit{
		Guard:  &pb.Guard{Table: guard.GetTable(), Key: guard.GetKey(), Expect: guard.GetNext(), Next: guard.GetNext()},
		Urgent: true,
	}
	return &pb.Operation{
		Namespace: op.GetNamespace(),
		Partition: op.GetPartition(),
		Kind:      &pb.Operation_Commit{Commit: probe},
	}
}
