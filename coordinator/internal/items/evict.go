package items

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// evictPage is the most cached results that one call of EvictCached deletes.
const evictPage = 100

// EvictCached deletes some of a namespace's cached results, to free space, and counts them. It is 0 if there are none.
func (s *Store) EvictCached(ctx context.Context, namespace string) (int, error) {
	total, err := s.DB.Count(ctx, namespace, records.CacheTable, records.WholeTable())
	if total == 0 {
		return 0, err
	}
	// One partition at a time, since results may be large.
	for partition := range uint32(kv.Partitions) {
		shard := records.Shard{Namespace: namespace, Partition: partition}
		q := records.Query{Shard: shard, Table: records.CacheTable, Span: records.WholeTable(), Limit: evictPage}
		entries, _, err := s.DB.Page(ctx, q)
		if err != nil {
			return 0, err
		}
		if len(entries) > 0 {
			return s.evict(ctx, shard, entries)
		}
	}
	return 0, nil
}

// evict needs no guard: the job of a result that was written meanwhile finds nothing to do.
func (s *Store) evict(ctx context.Context, shard records.Shard, entries []*pb.Entry) (int, error) {
	commit := &pb.Commit{Urgent: true}
	for _, entry := range entries {
		p := place{shard, records.CacheTable, string(entry.GetKey())}
		commit.Mutations = append(commit.Mutations, records.Delete(p.table, records.Key(p.key)))
		item, _ := records.Decode[recordpb.Item](entry) // the same holds for a damaged one
		if at := item.GetExpiresAt(); at != nil {
			commit.Mutations = append(commit.Mutations, records.Unschedule(at.AsTime().UnixNano(), p.job()))
		}
	}
	if err := s.DB.Commit(ctx, shard, commit); err != nil {
		return 0, err
	}
	return len(entries), nil
}
