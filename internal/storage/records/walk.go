package records

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// termsCompared is how many of a search's terms are tried for the one that lists the fewest threads.
const termsCompared = 4

// walk goes through the threads that match a search, in order. All terms list their threads by the same positions, so
// it can go on under any of them.
type walk struct {
	db        *DB
	namespace string
	// wanted is as terms gives it. idPart is in lower case.
	wanted []string
	idPart string
	// unseen keeps to the threads under unseenTerm. The temporary ones among them are under no other term.
	unseen bool

	byChange, oldestFirst bool
	// after is the last position that the walk has passed, or empty.
	after string
	ended bool
}

// prefixes lists where in the index all the threads that match can be found. There is at least one.
func (w *walk) prefixes() []string {
	if w.unseen {
		return []string{termPrefix(unseenTerm)}
	}
	order := ""
	filters := slices.Clone(w.wanted[1:])
	if w.byChange {
		order = byChange
		filters = slices.DeleteFunc(filters, func(term string) bool { return !isIndexedByChange(term) })
	}
	if len(filters) == 0 {
		filters = []string{w.wanted[0]}
	}
	var prefixes []string
	for _, term := range slices.Backward(filters[max(0, len(filters)-termsCompared):]) {
		prefixes = append(prefixes, termPrefix(order+term))
	}
	return prefixes
}

// isExact reports whether one prefix lists just the threads that match.
func (w *walk) isExact() bool {
	if w.unseen && len(w.wanted) > 1 {
		return false
	}
	last := w.wanted[len(w.wanted)-1]
	return len(w.wanted) <= 2 && w.idPart == "" && (!w.byChange || isIndexedByChange(last))
}

// compare orders positions as the walk meets them.
func (w *walk) compare(a, b string) int {
	if w.oldestFirst {
		return strings.Compare(b, a)
	}
	return strings.Compare(a, b)
}

// positionOf is a thread's position by its last change.
func (w *walk) positionOf(thread *pb.Thread) string {
	return AddressOf(w.namespace, thread.GetId()).position(thread.GetUpdatedAt().AsTime())
}

// between is the span under a prefix that the walk meets after one position and before another. Either may be empty.
func (w *walk) between(prefix, after, before string) Span {
	if w.oldestFirst {
		after, before = before, after
	}
	span := Prefix(prefix)
	if after != "" {
		span.Start = Key(prefix + after).End
	}
	if before != "" {
		span.End = prefix + before
	}
	return span
}

// peek reads the next positions under a prefix.
func (w *walk) peek(ctx context.Context, prefix string, limit int) (positions []string, more bool, err error) {
	entries, more, err := w.db.Merged(ctx, Query{
		Shard:   Shard{Namespace: w.namespace},
		Table:   indexTable,
		Span:    w.between(prefix, w.after, ""),
		Limit:   limit,
		Reverse: w.oldestFirst,
	})
	for _, entry := range entries {
		positions = append(positions, string(entry.GetKey()[len(prefix):]))
	}
	return positions, more, err
}

// next passes up to limit positions, under the term with which they take it furthest.
func (w *walk) next(ctx context.Context, limit int) (furthest []string, _ error) {
	for _, prefix := range w.prefixes() {
		positions, more, err := w.peek(ctx, prefix, limit)
		if err != nil {
			return nil, err
		}
		if !more {
			w.ended = true
			return positions, nil
		}
		if furthest == nil || w.compare(positions[len(positions)-1], furthest[len(furthest)-1]) > 0 {
			furthest = positions
		}
	}
	w.after = furthest[len(furthest)-1]
	return furthest, nil
}

// nextThreads is next, with what threadsAt gives.
func (w *walk) nextThreads(ctx context.Context, limit int) (positions []string, threads []*pb.Thread, err error) {
	positions, err = w.next(ctx, limit)
	if err != nil {
		return nil, nil, err
	}
	threads, err = w.threadsAt(ctx, positions)
	return positions, threads, err
}

func (w *walk) matches(record *recordpb.Thread) bool {
	info := record.GetInfo()
	has := threadTerms(record)
	if w.unseen && !slices.Contains(has, unseenTerm) {
		return false
	}
	if w.unseen {
		has = terms(info.GetStatus(), info.GetGraph(), info.GetVersion(), info.GetMetadata())
	}
	lacks := func(term string) bool { return !slices.Contains(has, term) }
	return strings.Contains(strings.ToLower(info.GetId()), w.idPart) && !slices.ContainsFunc(w.wanted, lacks)
}

// threadsAt reads the thread at each position. It is nil unless it matches.
func (w *walk) threadsAt(ctx context.Context, positions []string) ([]*pb.Thread, error) {
	addresses := make([]Address, len(positions))
	for i, position := range positions {
		addresses[i] = Address{w.namespace, indexedThread(position)}
	}
	found, err := w.db.Infos(ctx, addresses)
	threads := make([]*pb.Thread, len(found))
	for i, record := range found {
		if w.matches(record) {
			threads[i] = record.GetInfo()
		}
	}
	if len(found) > 0 {
		w.db.NoteNamespace(w.namespace)
	}
	return threads, err
}

// each visits all the threads that match, from where the walk is.
func (w *walk) each(ctx context.Context, visit func(*pb.Thread)) error {
	for !w.ended {
		_, threads, err := w.nextThreads(ctx, scanPage)
		if err != nil {
			return err
		}
		for _, thread := range threads {
			if thread != nil {
				visit(thread)
			}
		}
	}
	return nil
}

// skip passes some threads of an exact walk without reading them.
func (w *walk) skip(ctx context.Context, count int) error {
	count, err := w.leap(ctx, count)
	for err == nil && count > 0 && !w.ended {
		var passed []string
		passed, err = w.next(ctx, min(count, scanPage))
		count -= len(passed)
	}
	return err
}

// leapWithin is how near a leap gets to its goal. From there, reading the entries costs less than counting them.
const leapWithin = 256

// firstStrideIn is how many of a leap's first strides would make up the whole walk.
const firstStrideIn = 128

func toward(from, to, stride uint64) uint64 {
	if to < from {
		return from - stride
	}
	return from + stride
}

// leap does most of a long skip, by halving the times between which it must end. It returns how much is left.
func (w *walk) leap(ctx context.Context, count int) (left int, _ error) {
	if count <= leapWithin {
		return count, nil
	}
	prefix := w.prefixes()[0]
	first, _, err := w.peek(ctx, prefix, 1)
	if err != nil || len(first) == 0 {
		return count, err
	}
	backward := walk{db: w.db, namespace: w.namespace, oldestFirst: !w.oldestFirst}
	last, _, err := backward.peek(ctx, prefix, 1)
	if err != nil || len(last) == 0 {
		return count, err
	}
	near := ParseHex(first[0][:hexDigits])
	far := ParseHex(last[0][:hexDigits])
	// A store may take as long to count entries as there are of them, so the first strides are short.
	stride := 1 + (max(near, far)-min(near, far))/firstStrideIn
	for gap := uint64(math.MaxUint64); count > leapWithin && gap > 1; {
		gap = max(near, far) - min(near, far)
		middle := min(near, far) + gap/2
		if stride < gap/2 {
			middle = toward(near, far, stride)
			stride *= 2
		}
		// A time alone sorts between positions, so it parts them in either direction.
		passed, err := w.db.Count(ctx, w.namespace, indexTable, w.between(prefix, w.after, Hex(middle)))
		if err != nil {
			return 0, err
		}
		if passed > uint64(count) {
			far = middle
			continue
		}
		near = middle
		w.after = Hex(middle)
		count -= int(passed)
	}
	return count, nil
}
