// Package value holds channel values: immutable JSON texts that know how they differ from the
// value before them. Deltas are on bytes, so they work for any reducer and any shape of data.
package value

import (
	"bytes"
	"slices"
	"sync"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Value is a non-empty, compact JSON text. The text never changes, and any goroutine may read it.
type Value struct {
	// The text is head followed by last. Keeping the closing bracket apart lets a longer value
	// grow in the same memory.
	head []byte
	last byte
	// whole is the text in one piece, unless the value was made by appending.
	whole   []byte
	lineage *lineage

	// base and delta say how the value was made, until Save.
	base  *Value
	delta *pb.Delta

	place   Place
	history *step
	// readCost is what loading the value's deltas would take, in bytes.
	readCost int
}

// lineage is shared by values that extend each other. Only the longest may grow in place.
type lineage struct {
	mu      sync.Mutex
	longest int
	// names are the ids or keys in the longest value. It is nil until somebody asks.
	names map[string]struct{}
	memo  memo
}

// New wraps text, which the caller must not change afterwards.
func New(text []byte) *Value {
	n := len(text) - 1
	v := &Value{head: text[:n:n], last: text[n], whole: text, lineage: noLineage}
	if text[0] == '[' || text[0] == '{' {
		v.lineage = &lineage{longest: n}
	}
	return v
}

// noLineage is shared by values that have no members. None is the longest, so none changes it.
var noLineage = &lineage{longest: -1}

// Len is the size of the text.
func (v *Value) Len() int { return len(v.head) + 1 }

// First is the text's first byte, which tells its type.
func (v *Value) First() byte {
	if len(v.head) == 0 {
		return v.last
	}
	return v.head[0]
}

// Bytes returns the text, which must not be changed.
func (v *Value) Bytes() []byte {
	if v.whole != nil {
		return v.whole
	}
	return v.AppendTo(make([]byte, 0, v.Len()))
}

// Contains reports whether part is in the text, before its last byte.
func (v *Value) Contains(part string) bool { return bytes.Contains(v.head, []byte(part)) }

// AppendTo adds the text to dst.
func (v *Value) AppendTo(dst []byte) []byte { return append(append(dst, v.head...), v.last) }

// Extend adds comma-separated members to a list or an object, at a cost that depends on the
// members alone.
func (v *Value) Extend(members []byte) *Value {
	v.lineage.mu.Lock()
	defer v.lineage.mu.Unlock()
	return v.grow(v.separated(members), nil)
}

// ExtendNamed is Extend for members that have distinct names. It returns nil if v has one of
// the names already. list gives the names in a text, or false to make ExtendNamed return nil.
func (v *Value) ExtendNamed(members []byte, names []string, list func(text []byte) ([]string, bool)) *Value {
	v.lineage.mu.Lock()
	defer v.lineage.mu.Unlock()
	known := v.lineage.names
	if known == nil || v.lineage.longest != len(v.head) {
		listed, ok := list(v.Bytes())
		if !ok {
			return nil
		}
		known = make(map[string]struct{}, len(listed))
		for _, name := range listed {
			known[name] = struct{}{}
		}
	}
	for _, name := range names {
		if _, taken := known[name]; taken {
			return nil
		}
	}
	for _, name := range names {
		known[name] = struct{}{}
	}
	return v.grow(v.separated(members), known)
}

func (v *Value) separated(members []byte) []byte {
	ending := make([]byte, 0, len(members)+2)
	if len(v.head) > 1 {
		ending = append(ending, ',')
	}
	return append(append(ending, members...), v.last)
}

// grow replaces the last byte with ending. The caller holds the lineage's lock.
func (v *Value) grow(ending []byte, names map[string]struct{}) *Value {
	head := v.head
	line := v.lineage
	if line.longest != len(head) {
		head = slices.Clip(head)
		line = &lineage{}
	}
	n := len(ending) - 1
	head = append(head, ending[:n]...)
	line.longest = len(head)
	line.names = names
	return &Value{
		head: head, last: ending[n], lineage: line,
		base: v, delta: &pb.Delta{Edits: []*pb.Edit{{Length: uint64(len(v.head)), Insert: ending}}},
	}
}

// Nearest returns v as the successor of whichever it differs from least: the value that it follows already, or one of
// some others, which may hold nil. If it equals one of those that is stored, it is that one.
func (v *Value) Nearest(others ...*Value) *Value {
	best := v
	for _, other := range others {
		if other == nil || other.place.Version == 0 || best.costToStore() < smallestDiff {
			continue
		}
		// What the other lacks would have to be in the delta.
		if least := v.Len() - other.Len(); least >= best.costToStore() {
			continue
		}
		if next := v.After(other); next.costToStore() < best.costToStore() {
			best = next
		}
	}
	return best
}

// costToStore is about how many bytes [Value.Save] would add.
func (v *Value) costToStore() int {
	switch {
	case v.place.Version != 0:
		return 0
	case v.base == nil || v.base.place.Version == 0:
		return v.Len()
	}
	return deltaSize(v.delta)
}

// After returns v as the successor of old, which may be nil. If they are equal, that is old.
func (v *Value) After(old *Value) *Value {
	if old == nil || old == v {
		return v
	}
	if v.Len() == old.Len() && v.last == old.last && bytes.Equal(v.head, old.head) {
		return old
	}
	// A value that is stored costs nothing more, and a much smaller one has little to gain.
	if v.place.Version != 0 || v.Len() < smallestDiff || v.Len() < old.Len()/8 {
		return v
	}
	next := New(v.Bytes())
	next.base = old
	next.delta = Diff(old.Bytes(), next.whole)
	return next
}
