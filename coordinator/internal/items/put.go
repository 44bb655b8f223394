package items

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/items/fields"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxWrites = 1000
	// commitsAtOnce is how many items one call changes at a time.
	commitsAtOnce = 32
)

// Put creates or replaces items. If one is refused, or the embedder fails, none is written. While no
// worker has the embedder, they are written without vectors, and the first search that meets them
// makes those.
func (s *Store) Put(ctx context.Context, namespace string, writes ...*pb.ItemWrite) error {
	if len(writes) > maxWrites {
		return fault.New(fault.LimitExceeded, "a request writes %d items, over the limit of %d", len(writes), maxWrites)
	}
	settings, err := s.Hooks.Projects.Of(ctx, namespace)
	if err != nil {
		return err
	}
	var items []*recordpb.Item
	positions := map[place]int{}
	for _, w := range writes {
		p, err := itemPlace(namespace, w.GetPath(), w.GetKey())
		if err != nil {
			return err
		}
		item, err := s.itemOf(w, settings.GetStore().GetDefaultTtl())
		if err != nil {
			return err
		}
		if i, repeated := positions[p]; repeated {
			items[i] = item
			continue
		}
		positions[p] = len(items)
		items = append(items, item)
	}
	x := s.indexOf(namespace, settings)
	embedded, err := s.embedNew(ctx, x, items)
	if err != nil {
		return err
	}
	// Items with equal scores are found in order of age, so these get times in the order of the writes.
	now := s.DB.Now()
	err = each(items, func(i int, item *recordpb.Item) error {
		item.UpdatedAt = timestamppb.New(now.Add(time.Duration(i)))
		return s.write(ctx, placeOf(namespace, item), item, embedded[i])
	})
	if err == nil {
		return nil
	}
	for i, v := range embedded {
		if v != nil {
			s.vectors.Put(retryKey(x, items[i]), v, v.size())
		}
	}
	return err
}

// retryKey is where the cache keeps the vectors of a write that failed. A node repeats its write for
// as long as the store is full, and must not pay a provider each time.
func retryKey(x *index, item *recordpb.Item) string {
	return fmt.Sprintf("%s/%x/%x", x.namespace, x.recipeOf(item), sha256.Sum256(item.GetValue()))
}

// itemOf checks a write, and gives its item without times.
func (s *Store) itemOf(w *pb.ItemWrite, defaultTTL *durationpb.Duration) (*recordpb.Item, error) {
	text, err := jsontext.Clean(w.GetValue())
	if err != nil {
		return nil, fault.BadJSON("the item's value", err)
	}
	if err := fields.Check(w.GetIndex().GetFields()); err != nil {
		return nil, fault.New(fault.LimitExceeded, "the item's index was refused: %v", err)
	}
	item := &recordpb.Item{Path: w.GetPath(), Key: w.GetKey(), Value: text, Ttl: w.GetTtl(), Index: w.GetIndex()}
	if w.GetTtl() == nil {
		item.Ttl = defaultTTL
	}
	return item, s.check(item)
}

func (s *Store) check(item *recordpb.Item) error {
	if len(item.GetValue()) > s.MaxBytes {
		return fault.TooLarge("the item", len(item.GetValue()), s.MaxBytes)
	}
	if item.GetTtl().AsDuration() < 0 {
		return fault.New(fault.InvalidArgument, "an item's ttl must not be negative")
	}
	return nil
}

// embedNew gives the vectors of items that are about to be written, and notes them in the items.
func (s *Store) embedNew(ctx context.Context, x *index, items []*recordpb.Item) ([]*vectors, error) {
	none := make([]*vectors, len(items))
	if x == nil {
		return none, nil
	}
	texts, err := x.textsOf(items)
	if err != nil {
		return nil, err
	}
	// Asking would wait for a worker to arrive, and a write has no need to.
	if !slices.ContainsFunc(s.Hooks.Offers(x.namespace), x.settings.Embeds) {
		return none, nil
	}
	kept := make([]*vectors, len(items))
	for i, item := range items {
		kept[i] = s.vectors.Get(retryKey(x, item))
		if kept[i] != nil {
			texts[i] = nil
		}
	}
	embedded, err := x.embedDocuments(ctx, texts)
	if absent, isAbsent := errors.AsType[*absentEmbedder](err); isAbsent {
		s.Log.Warn("storing items without vectors, which a search will make", "namespace", x.namespace, "error", absent)
		return none, nil
	}
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		embedded[i] = cmp.Or(kept[i], embedded[i])
		item.Embedding = x.embeddingOf(item, embedded[i])
	}
	return embedded, nil
}

// write stores an item that has its UpdatedAt, and no other time.
func (s *Store) write(ctx context.Context, p place, item *recordpb.Item, embedded *vectors) error {
	return s.apply(ctx, p, edit{vectors: embedded, next: func(old *recordpb.Item) *recordpb.Item {
		item.CreatedAt = old.GetCreatedAt()
		item.ImportedAsOf = old.GetImportedAsOf()
		if old == nil || expired(old, s.DB.Now()) {
			item.CreatedAt = item.GetUpdatedAt()
		}
		// Another write may have come first, though it started later.
		if last := old.GetUpdatedAt().AsTime(); !last.Before(item.GetUpdatedAt().AsTime()) {
			item.UpdatedAt = timestamppb.New(last.Add(time.Nanosecond))
		}
		item.ExpiresAt = s.expiry(item.GetTtl().AsDuration())
		return item
	}})
}

func (s *Store) putCached(ctx context.Context, namespace string, w *pb.CacheWrite) error {
	item := &recordpb.Item{Value: w.GetValue(), Ttl: w.GetTtl(), UpdatedAt: timestamppb.New(s.DB.Now())}
	if err := s.check(item); err != nil {
		return err
	}
	return s.write(ctx, cachePlace(namespace, w.GetKey()), item, nil)
}

func (s *Store) clearCache(ctx context.Context, namespace, groups string) error {
	span := records.CacheGroup(groups)
	if span == (records.Span{}) {
		return fault.New(fault.InvalidArgument, "%.80q names no group of the cache", groups)
	}
	var group errgroup.Group
	for partition := range uint32(kv.Partitions) {
		commit := &pb.Commit{Urgent: true, Mutations: []*pb.Mutation{records.Delete(records.CacheTable, span)}}
		group.Go(func() error {
			return s.DB.Commit(ctx, records.Shard{Namespace: namespace, Partition: partition}, commit)
		})
	}
	return group.Wait()
}

// each changes several items at a time, and returns the first error once all have been tried.
func each(items []*recordpb.Item, change func(int, *recordpb.Item) error) error {
	if len(items) == 1 {
		return change(0, items[0])
	}
	var group errgroup.Group
	group.SetLimit(commitsAtOnce)
	for i, item := range items {
		group.Go(func() error { return change(i, item) })
	}
	return group.Wait()
}
