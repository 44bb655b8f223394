// Package items is the long-term store and the result cache: entries that all threads of a
// namespace share, and that may expire.
package items

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/records"
	"github.com/stepmesh/stepmesh/internal/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxKeyBytes = 4 << 10

// Store is safe for concurrent use.
type Store struct {
	DB       *records.DB
	MaxBytes int
}

// place is where an entry is.
type place struct {
	records.Shard
	table, key string
}

// Each label ends in labelEnd, and keyStart comes before the key. No label holds either, so a
// path is a prefix of exactly the keys below it, and its own items sort first.
const (
	keyStart = "\x01"
	labelEnd = "\x02"
)

var escaper = strings.NewReplacer("\x00", "\x03a", keyStart, "\x03b", labelEnd, "\x03c", "\x03", "\x03d")

func pathPrefix(path []string) string {
	var prefix strings.Builder
	for _, label := range path {
		prefix.WriteString(escaper.Replace(label) + labelEnd)
	}
	return prefix.String()
}

// itemPlace puts all items under one first label in one partition, so a search reads only that one.
func itemPlace(namespace string, path []string, key string) (place, error) {
	if len(path) == 0 || slices.Contains(path, "") {
		return place{}, fault.New(fault.InvalidArgument, "an item's path needs at least one label, and no label may be empty")
	}
	p := place{records.Shard{Namespace: namespace, Partition: records.PartitionOf(path[0])}, records.ItemTable, pathPrefix(path) + keyStart + key}
	if len(p.key) > maxKeyBytes {
		return place{}, fault.New(fault.LimitExceeded, "an item's path and key are %d bytes, over the limit of %d", len(p.key), maxKeyBytes)
	}
	return p, nil
}

func cachePlace(namespace, key string) place {
	return place{records.Shard{Namespace: namespace, Partition: records.PartitionOf(key)}, records.CacheTable, records.AddressOf("", key).Key}
}

func (p place) job() *recordpb.Due {
	return &recordpb.Due{Namespace: p.Namespace, Kind: &recordpb.Due_Item{Item: &recordpb.DueItem{Table: p.table, Key: []byte(p.key)}}}
}

func expired(item *pb.Item) bool {
	return item.GetExpiresAt() != nil && !time.Now().Before(item.GetExpiresAt().AsTime())
}

func (s Store) read(ctx context.Context, p place) (*pb.Item, error) {
	item, err := records.First[pb.Item](s.DB.Get(ctx, p.Shard, p.table, p.key))
	if expired(item) {
		return nil, nil
	}
	return item, err
}

// replace swaps an entry, and its expiry job with it. Nil stands for no entry.
func (s Store) replace(ctx context.Context, p place, change func(old *pb.Item) *pb.Item) error {
	for {
		read, err := s.DB.Get(ctx, p.Shard, p.table, p.key)
		if err != nil {
			return err
		}
		old, _ := records.First[pb.Item](read, nil) // a damaged one can still be replaced
		next := change(old)
		if next == old && (old != nil || len(read) == 0) {
			return nil
		}
		commit := &pb.Commit{Guard: records.Guard(p.table, p.key, read, nil), Urgent: next == nil}
		if at := old.GetExpiresAt(); at != nil {
			commit.Mutations = append(commit.Mutations, records.Unschedule(at.AsTime().UnixNano(), p.job()))
		}
		if next != nil {
			commit.Guard.Next = records.Encode(next)
		}
		if at := next.GetExpiresAt(); at != nil {
			commit.Mutations = append(commit.Mutations, records.Schedule(at.AsTime().UnixNano(), p.job()))
		}
		if err := s.DB.Commit(ctx, p.Shard, commit); !errors.Is(err, records.ErrRefused) {
			return err
		}
	}
}

func (s Store) write(ctx context.Context, p place, item *pb.Item, ttl *durationpb.Duration) error {
	if len(item.GetValue()) > s.MaxBytes {
		return fault.TooLarge("the item", len(item.GetValue()), s.MaxBytes)
	}
	if ttl.AsDuration() < 0 {
		return fault.New(fault.InvalidArgument, "an item's ttl must not be negative")
	}
	return s.replace(ctx, p, func(old *pb.Item) *pb.Item {
		item.UpdatedAt = timestamppb.Now()
		if item.CreatedAt = old.GetCreatedAt(); old == nil || expired(old) {
			item.CreatedAt = item.GetUpdatedAt()
		}
		if ttl.AsDuration() > 0 {
			item.ExpiresAt = timestamppb.New(records.TimeOf(uint64(records.Later(time.Now(), ttl.AsDuration()))))
		}
		return item
	})
}

// Put creates or replaces an item.
func (s Store) Put(ctx context.Context, namespace string, w *pb.ItemWrite) error {
	p, err := itemPlace(namespace, w.GetPath(), w.GetKey())
	if err != nil {
		return err
	}
	text, err := jsontext.Clean(w.GetValue())
	if err != nil {
		return fault.BadJSON("the item's value", err)
	}
	return s.write(ctx, p, &pb.Item{Path: w.GetPath(), Key: w.GetKey(), Value: text}, w.GetTtl())
}

// Get returns an item, or nil.
func (s Store) Get(ctx context.Context, namespace string, key *pb.ItemKey) (*pb.Item, error) {
	p, err := itemPlace(namespace, key.GetPath(), key.GetKey())
	if err != nil {
		return nil, err
	}
	return s.read(ctx, p)
}

// Delete removes an item, if it exists.
func (s Store) Delete(ctx context.Context, namespace string, key *pb.ItemKey) error {
	p, err := itemPlace(namespace, key.GetPath(), key.GetKey())
	if err != nil {
		return err
	}
	return s.replace(ctx, p, func(*pb.Item) *pb.Item { return nil })
}

// PutCached stores a result.
func (s Store) PutCached(ctx context.Context, namespace string, w *pb.CacheWrite) error {
	return s.write(ctx, cachePlace(namespace, w.GetKey()), &pb.Item{Value: w.GetValue()}, w.GetTtl())
}

// GetCached returns a stored result, or nothing.
func (s Store) GetCached(ctx context.Context, namespace, key string) ([]byte, error) {
	item, err := s.read(ctx, cachePlace(namespace, key))
	return item.GetValue(), err
}

// Expire deletes an entry if its time has come.
func (s Store) Expire(ctx context.Context, shard records.Shard, job *recordpb.DueItem) error {
	return s.replace(ctx, place{shard, job.GetTable(), string(job.GetKey())}, func(old *pb.Item) *pb.Item {
		if expired(old) {
			return nil
		}
		return old
	})
}
