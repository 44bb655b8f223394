package items

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const (
	// catchUpBatch is how many items a search embeds and stores at a time. A search that is cut short
	// keeps the batches that it has finished.
	catchUpBatch = 64
	// catchUpWithin bounds a batch, which goes on if the search that started it has ended.
	catchUpWithin = 5 * time.Minute
)

// catchUp embeds stored items whose vectors are missing or out of date, and passes each to found.
// It fails rather than leave one out.
func (s *Store) catchUp(
	ctx context.Context, x *index, items []*recordpb.Item, found func(*recordpb.Item, *vectors),
) error {
	for batch := range slices.Chunk(items, catchUpBatch) {
		shared := s.catchingUp.DoChan(batchKey(x, batch), func() (any, error) {
			// Other searches may be waiting for it.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), catchUpWithin)
			defer cancel()
			return s.embedStored(ctx, x, batch)
		})
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case result := <-shared:
			if errors.Is(result.Err, context.DeadlineExceeded) {
				return fault.New(fault.EmbeddingFailed,
					"embedding %d stored items took over %s", len(batch), catchUpWithin)
			}
			if result.Err != nil {
				return result.Err
			}
			embedded, _ := result.Val.([]*vectors) // embedStored gives nothing else
			for i, item := range batch {
				found(item, embedded[i])
			}
		}
	}
	return nil
}

func batchKey(x *index, batch []*recordpb.Item) string {
	hash := sha256.New()
	for _, item := range batch {
		record := records.Encode(item)
		hash.Write(fmt.Appendf(nil, "%x %d ", x.recipeOf(item), len(record)))
		hash.Write(record)
	}
	return x.namespace + "/" + string(hash.Sum(nil))
}

// embedStored embeds items and stores their vectors. If the embedder fails, it halves the items
// until they succeed, or until it can name one that is at fault.
func (s *Store) embedStored(ctx context.Context, x *index, items []*recordpb.Item) ([]*vectors, error) {
	var embedded []*vectors
	texts, err := x.textsOf(items)
	if err == nil {
		embedded, err = x.embedDocuments(ctx, texts)
	}
	_, isAbsent := errors.AsType[*absentEmbedder](err)
	switch {
	case err == nil:
		return embedded, s.storeVectors(ctx, x, items, embedded)
	case isAbsent || ctx.Err() != nil:
		return nil, err
	case len(items) == 1:
		return nil, fault.New(fault.EmbeddingFailed,
			"the stored item %.200q in %.200q cannot be embedded, so the search would miss it; "+
				"if this lasts, delete it or put it again without an index: %v",
			items[0].GetKey(), items[0].GetPath(), err)
	}
	first, err := s.embedStored(ctx, x, items[:len(items)/2])
	if err != nil {
		return nil, err
	}
	second, err := s.embedStored(ctx, x, items[len(items)/2:])
	return slices.Concat(first, second), err
}

// storeVectors leaves out any item that has changed since it was read.
func (s *Store) storeVectors(ctx context.Context, x *index, items []*recordpb.Item, embedded []*vectors) error {
	err := each(items, func(i int, item *recordpb.Item) error {
		attach := s.amend(item, func(next *recordpb.Item) { next.Embedding = x.embeddingOf(item, embedded[i]) })
		attach.vectors = embedded[i]
		return s.apply(ctx, placeOf(x.namespace, item), attach)
	})
	if fault.Is(err, fault.StoreFull) {
		s.Log.Warn("the store is too full for items' vectors, so each search embeds them again",
			"namespace", x.namespace)
		return nil
	}
	return err
}
