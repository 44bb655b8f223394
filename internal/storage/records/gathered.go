package records

import (
	"maps"
	"slices"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// folderIndex finds the gathered mutations that a read may see, so that a commit which reads and
// writes thousands of subgraphs does not take quadratic time. It is built when a read needs it.
type folderIndex struct {
	// byFolder and wide hold positions among the mutations, of which the first `indexed` are covered.
	byFolder map[string][]int
	wide     []int
	indexed  int
}

// folderSizes are the lengths of the prefixes that hold one superstep's tasks, one subgraph's
// checkpoints, and one chain of values.
var folderSizes = map[byte]int{
	Tasks[0]:   len(Tasks) + hexDigits + len("/"),
	Nested[0]:  len(Nested) + hexDigits + len("/") + 2*nsHashBytes + len("/"),
	Lasting[0]: len(Lasting) + 2*nsHashBytes + len("/"),
	Blobs[0]:   len(Blobs) + hexDigits + len("/"),
}

// folderOf returns the folder that holds all of a span, or "".
func folderOf(span Span) string {
	if span.Start == "" {
		return ""
	}
	size := max(folderSizes[span.Start[0]], 1)
	if len(span.Start) < size || len(span.End) < size || span.Start[:size] != span.End[:size] {
		return ""
	}
	return span.Start[:size]
}

func spanOf(m *pb.Mutation) Span {
	switch m.GetKind() {
	case pb.MutationKind_MUTATION_KIND_DROP_TABLE, pb.MutationKind_MUTATION_KIND_REPLACE_TABLE:
		return WholeTable()
	case pb.MutationKind_MUTATION_KIND_DELETE_RANGE:
		return Span{string(m.GetKey()), string(m.GetEnd())}
	default:
		return Key(string(m.GetKey()))
	}
}

// near returns, in order, the positions of the mutations that may touch a span.
func (t *Thread) near(span Span) []int {
	index := &t.index
	for ; index.indexed < len(t.mutations); index.indexed++ {
		m := t.mutations[index.indexed]
		if m.GetTable() != t.table {
			continue
		}
		if index.byFolder == nil {
			index.byFolder = map[string][]int{}
		}
		if folder := folderOf(spanOf(m)); folder == "" {
			index.wide = append(index.wide, index.indexed)
		} else {
			index.byFolder[folder] = append(index.byFolder[folder], index.indexed)
		}
	}
	positions := slices.Clone(index.wide)
	if folder := folderOf(span); folder != "" {
		positions = append(positions, index.byFolder[folder]...)
	} else {
		for _, some := range index.byFolder {
			positions = append(positions, some...)
		}
	}
	slices.Sort(positions)
	return positions
}

// gatheredIn returns what the gathered mutations have written and deleted in a span.
func (t *Thread) gatheredIn(span Span) (written map[string]*pb.Entry, deleted []Span) {
	for _, position := range t.near(span) {
		m := t.mutations[position]
		touched := spanOf(m)
		if touched.Start >= span.End || touched.End <= span.Start {
			continue
		}
		switch m.GetKind() {
		case pb.MutationKind_MUTATION_KIND_PUT, pb.MutationKind_MUTATION_KIND_INSERT:
			if written == nil {
				written = map[string]*pb.Entry{}
			}
			written[touched.Start] = &pb.Entry{Key: m.GetKey(), Value: m.GetValue()}
		default:
			maps.DeleteFunc(written, func(_ string, e *pb.Entry) bool { return touched.holds(e.GetKey()) })
			deleted = append(deleted, touched)
		}
	}
	return written, deleted
}
