// Package items is the long-term store and the result cache: entries that all threads of a
// namespace share, and that may expire.
//
// Where a namespace has an index, an item's vectors are written and deleted in the same commit as
// the item. A search by meaning reads every item under its path, and first embeds any whose vectors
// are missing or were made in another way.
package items

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"

	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxKeyBytes = 4 << 10

// Options are all required.
type Options struct {
	DB       *records.DB
	MaxBytes int
	// Hooks has each namespace's settings, and reaches its embedder.
	Hooks *hooks.Hub
	Log   *slog.Logger
}

// Store is safe for concurrent use.
type Store struct {
	Options
	// vectors is keyed by digest, and by retryKey. An item names the digest of its vectors, so no
	// entry is ever stale.
	vectors *lru.Cache[string, *vectors]
	// catchingUp lets searches that meet the same unembedded items share one call of the embedder.
	catchingUp singleflight.Group
}

// New returns a store.
func New(options Options) *Store {
	return &Store{Options: options, vectors: lru.New[string, *vectors](vectorCacheBytes)}
}

// place is where an entry is.
type place struct {
	records.Shard
	table, key string
}

// itemPlace checks an item's path and key.
func itemPlace(namespace string, path []string, key string) (place, error) {
	if len(path) == 0 || slices.Contains(path, "") {
		return place{}, fault.New(fault.InvalidArgument,
			"an item's path needs at least one label, and no label may be empty")
	}
	p := place{records.ItemShard(namespace, path), records.ItemTable, records.ItemKey(path, key)}
	if len(p.key) > maxKeyBytes {
		return place{}, fault.New(fault.LimitExceeded,
			"an item's path and key are %d bytes, over the limit of %d", len(p.key), maxKeyBytes)
	}
	return p, nil
}

func cachePlace(namespace, key string) place {
	return place{records.CacheShard(namespace, key), records.CacheTable, records.CacheKey(key)}
}

func (p place) job() *recordpb.Due {
	item := &recordpb.DueItem{Table: p.table, Key: []byte(p.key)}
	return &recordpb.Due{Namespace: p.Namespace, Kind: &recordpb.Due_Item{Item: item}}
}

// placeOf finds a stored item, whose path and key were checked when it was written.
func placeOf(namespace string, item *recordpb.Item) place {
	p, _ := itemPlace(namespace, item.GetPath(), item.GetKey())
	return p
}

// shown is an item as callers get it.
func shown(item *recordpb.Item) *pb.Item {
	return &pb.Item{
		Path: item.GetPath(), Key: item.GetKey(), Value: item.GetValue(),
		CreatedAt: item.GetCreatedAt(), UpdatedAt: item.GetUpdatedAt(), ExpiresAt: item.GetExpiresAt(),
	}
}

func (s *Store) read(ctx context.Context, p place) (*recordpb.Item, error) {
	item, err := records.First[recordpb.Item](s.DB.Get(ctx, p.Shard, p.table, p.key))
	if expired(item, s.DB.Now()) {
		return nil, nil
	}
	return item, err
}

// readEach reads one key of a table for each place, together. An entry is nil if there is none.
func (s *Store) readEach(ctx context.Context, table string, places []place) ([]*pb.Entry, error) {
	if len(places) == 0 {
		return nil, nil
	}
	queries := make([]records.Query, len(places))
	for i, p := range places {
		queries[i] = records.Query{Shard: p.Shard, Table: table, Span: records.Key(p.key), Limit: 1}
	}
	outcomes, err := s.DB.Read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	entries := make([]*pb.Entry, len(places))
	for i, outcome := range outcomes {
		if len(outcome.GetEntries()) > 0 {
			entries[i] = outcome.GetEntries()[0]
		}
	}
	return entries, nil
}

// edit is a change to one entry.
type edit struct {
	// next is given the stored entry, and must not alter it. It returns that entry to leave it as it
	// is. Nil stands for no entry.
	next func(old *recordpb.Item) *recordpb.Item
	// vectors, unless it is nil, is stored with the new entry.
	vectors *vectors
	// urgent lets an edit that takes no further space through when the store is full.
	urgent bool
	// keepsDamaged fails on an entry that cannot be read. Otherwise it counts as none, and is replaced.
	keepsDamaged bool
}

// apply swaps an entry, and its expiry job and its vectors with it.
func (s *Store) apply(ctx context.Context, p place, e edit) error {
	for {
		read, err := s.DB.Get(ctx, p.Shard, p.table, p.key)
		if err != nil {
			return err
		}
		old, damage := records.First[recordpb.Item](read, nil)
		if damage != nil && e.keepsDamaged {
			return damage
		}
		next := e.next(old)
		if next == old && damage == nil {
			return nil
		}
		commit := &pb.Commit{Guard: records.Guard(p.table, p.key, read, nil), Urgent: e.urgent}
		if next != nil {
			commit.Guard.Next = records.Encode(next)
		}
		if at := old.GetExpiresAt(); at != nil {
			commit.Mutations = append(commit.Mutations, records.Unschedule(at.AsTime().UnixNano(), p.job()))
		}
		if at := next.GetExpiresAt(); at != nil {
			commit.Mutations = append(commit.Mutations, records.Schedule(at.AsTime().UnixNano(), p.job()))
		}
		mayHaveVectors := old.GetEmbedding().GetCount() > 0 || damage != nil && p.table == records.ItemTable
		switch {
		case e.vectors != nil:
			commit.Mutations = append(commit.Mutations, records.Put(records.VectorTable, p.key, e.vectors.record()))
		case mayHaveVectors && next.GetEmbedding().GetCount() == 0:
			commit.Mutations = append(commit.Mutations, records.Delete(records.VectorTable, records.Key(p.key)))
		}
		err = s.DB.Commit(ctx, p.Shard, commit)
		if err == nil {
			s.remember(e.vectors)
		}
		if !errors.Is(err, records.ErrRefused) {
			return err
		}
	}
}

// amend is the edit that changes an item which has been read, unless it has since been written or
// has expired.
func (s *Store) amend(seen *recordpb.Item, change func(*recordpb.Item)) edit {
	return edit{keepsDamaged: true, next: func(old *recordpb.Item) *recordpb.Item {
		sameTime := proto.Equal(old.GetUpdatedAt(), seen.GetUpdatedAt())
		if !sameTime || !bytes.Equal(old.GetValue(), seen.GetValue()) || expired(old, s.DB.Now()) {
			return old
		}
		next := proto.CloneOf(old)
		change(next)
		return next
	}}
}

// Get returns an item, or nil.
func (s *Store) Get(ctx context.Context, namespace string, key *pb.ItemKey) (*pb.Item, error) {
	p, err := itemPlace(namespace, key.GetPath(), key.GetKey())
	if err != nil {
		return nil, err
	}
	item, err := s.read(ctx, p)
	if item == nil {
		return nil, err
	}
	if err := s.refresh(ctx, namespace, key.GetRefresh(), item); err != nil {
		return nil, err
	}
	return shown(item), nil
}

// Delete removes an item, if it exists.
func (s *Store) Delete(ctx context.Context, namespace string, key *pb.ItemKey) error {
	p, err := itemPlace(namespace, key.GetPath(), key.GetKey())
	if err != nil {
		return err
	}
	return s.apply(ctx, p, edit{next: func(*recordpb.Item) *recordpb.Item { return nil }, urgent: true})
}
