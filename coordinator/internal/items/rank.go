package items

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// scanBatch is how many items a search by meaning reads at a time.
	scanBatch = 1024
	// loadBytes is about how much of the vectors that are not cached it reads at a time.
	loadBytes = 4 << 20
)

var errNoIndex = fault.New(fault.InvalidArgument,
	"the store cannot be searched with a query, since the namespace has no index; "+
		`set "store.index" in langgraph.json, or Config.Store.Index in a Go worker`)

// ranking is one search by meaning.
type ranking struct {
	store  *Store
	index  *index
	filter test
	query  *vectors
}

// standing is what is kept of a match while the rest are read. It leaves out the value, so that a
// large offset takes little memory.
type standing struct {
	// score is below any similarity for an item that has no vectors.
	score     float64
	createdAt int64
	place     place
	size      int
}

func (r *ranking) standingOf(m match) standing {
	s := standing{
		score:     math.Inf(-1),
		createdAt: m.item.GetCreatedAt().AsTime().UnixNano(),
		place:     placeOf(r.index.namespace, m.item),
		size:      len(m.item.GetValue()),
	}
	if m.score != nil {
		s.score = *m.score
	}
	return s
}

func bestFirst(a, b standing) int {
	return cmp.Or(
		cmp.Compare(b.score, a.score),
		cmp.Compare(a.createdAt, b.createdAt),
		cmp.Compare(a.place.key, b.place.key),
	)
}

// rank finds a page in order of score. The next position is zero after the last page.
func (s *Store) rank(
	ctx context.Context, namespace string, q *pb.ItemQuery, filter test, start position,
) (matches []match, next position, err error) {
	if start.from != "" {
		return nil, position{}, errBadToken
	}
	settings, err := s.Hooks.Projects.Of(ctx, namespace)
	if err != nil {
		return nil, position{}, err
	}
	r := &ranking{store: s, index: s.indexOf(namespace, settings), filter: filter}
	if r.index == nil {
		return nil, position{}, errNoIndex
	}
	r.query, err = r.index.embedQuery(ctx, q.GetQuery())
	if err != nil {
		return nil, position{}, err
	}
	limit := records.PageSize(q.GetLimit())
	best, err := r.best(ctx, q.GetPathPrefix(), start.skip+limit+1)
	if err != nil {
		return nil, position{}, err
	}
	var page []place
	size := 0
	for _, found := range best[min(start.skip, len(best)):] {
		if len(page) == limit || size >= pageBytes {
			next.skip = start.skip + len(page)
			break
		}
		page = append(page, found.place)
		size += found.size
	}
	matches, err = r.fetch(ctx, page)
	return matches, next, err
}

// best reads all the items under a path, and gives up to count of them, in order.
func (r *ranking) best(ctx context.Context, prefix []string, count int) ([]standing, error) {
	var best []standing
	for queries := scansOf(r.index.namespace, prefix); len(queries) > 0; {
		for i := range queries {
			queries[i].Limit = scanBatch / len(queries)
		}
		outcomes, err := r.store.DB.Read(ctx, queries...)
		if err != nil {
			return nil, err
		}
		var entries []*pb.Entry
		var unfinished []records.Query
		for i, outcome := range outcomes {
			entries = append(entries, outcome.GetEntries()...)
			if outcome.GetMore() {
				unfinished = append(unfinished, queries[i].Past(outcome.GetEntries()))
			}
		}
		queries = unfinished
		matches, err := r.score(ctx, entries)
		if err != nil {
			return nil, err
		}
		for _, m := range matches {
			best = append(best, r.standingOf(m))
		}
		if len(queries) == 0 || len(best) > 2*count {
			slices.SortFunc(best, bestFirst)
			best = best[:min(count, len(best))]
		}
	}
	return best, nil
}

// scansOf gives a query, without its limit, for each partition that may have items under a path.
func scansOf(namespace string, prefix []string) []records.Query {
	scan := records.Query{Table: records.ItemTable, Span: records.ItemsUnder(prefix)}
	scan.Namespace = namespace
	if len(prefix) > 0 {
		scan.Shard = records.ItemShard(namespace, prefix)
		return []records.Query{scan}
	}
	scans := make([]records.Query, kv.Partitions)
	for i := range scans {
		scan.Partition = uint32(i)
		scans[i] = scan
	}
	return scans
}

// fetch reads a page's items again. It scores them again too, since any may have changed.
func (r *ranking) fetch(ctx context.Context, page []place) ([]match, error) {
	entries, err := r.store.readEach(ctx, records.ItemTable, page)
	if err != nil {
		return nil, err
	}
	matches, err := r.score(ctx, entries)
	if err != nil {
		return nil, err
	}
	standings := make(map[match]standing, len(matches))
	for _, m := range matches {
		standings[m] = r.standingOf(m)
	}
	slices.SortFunc(matches, func(a, b match) int { return bestFirst(standings[a], standings[b]) })
	return matches, nil
}

// score gives a match for each live item that passes the filter, in no order.
func (r *ranking) score(ctx context.Context, entries []*pb.Entry) ([]match, error) {
	matches := make([]match, 0, len(entries))
	found := func(item *recordpb.Item, v *vectors) {
		m := match{item: item}
		if v != nil {
			m.score = new(v.score(r.query))
		}
		matches = append(matches, m)
	}
	var uncached, unembedded []*recordpb.Item
	for _, entry := range entries {
		item, err := records.Decode[recordpb.Item](entry)
		if err != nil {
			return nil, err
		}
		if item == nil || expired(item, r.store.DB.Now()) || !r.filter(item.GetValue()) {
			continue
		}
		embedding := item.GetEmbedding()
		cached := r.store.vectors.Get(string(embedding.GetDigest()))
		switch {
		case !bytes.Equal(embedding.GetRecipe(), r.index.recipeOf(item)):
			unembedded = append(unembedded, item)
		case cached == nil && embedding.GetCount() > 0:
			uncached = append(uncached, item)
		default:
			found(item, cached)
		}
	}
	for len(uncached) > 0 {
		part := r.firstLoad(uncached)
		uncached = uncached[len(part):]
		lost, err := r.load(ctx, part, found)
		if err != nil {
			return nil, err
		}
		unembedded = append(unembedded, lost...)
	}
	err := r.store.catchUp(ctx, r.index, unembedded, found)
	return matches, err
}

// firstLoad gives as many of the items as have their vectors read together, and at least one.
func (r *ranking) firstLoad(items []*recordpb.Item) []*recordpb.Item {
	size := 0
	for i, item := range items {
		if size >= loadBytes {
			return items[:i]
		}
		size += int(item.GetEmbedding().GetCount()) * r.index.dimensions * floatBytes
	}
	return items
}

// load reads items' vectors, and passes them to found. It returns the items whose vectors are not
// the ones that they name: those that have been written since they were read, and damaged ones.
func (r *ranking) load(
	ctx context.Context, items []*recordpb.Item, found func(*recordpb.Item, *vectors),
) (lost []*recordpb.Item, err error) {
	places := make([]place, len(items))
	for i, item := range items {
		places[i] = placeOf(r.index.namespace, item)
	}
	entries, err := r.store.readEach(ctx, records.VectorTable, places)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		record, _ := records.Decode[recordpb.Vectors](entries[i]) // damaged ones are made again
		v := parseVectors(record.GetData(), r.index.dimensions)
		if v == nil || v.digest != string(item.GetEmbedding().GetDigest()) {
			lost = append(lost, item)
			continue
		}
		r.store.remember(v)
		found(item, v)
	}
	return lost, nil
}
