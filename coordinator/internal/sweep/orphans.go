package sweep

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The coordinators are compared twice for each beat of the lease. Orphans are looked for when they have changed, and
// every so many times regardless.
const routineEvery = 16

func (s *Sweeper) watchForOrphans(ctx context.Context) {
	var known []*pb.Peer
	more := true
	for tick := 0; rpc.Sleep(ctx, s.Lease.Interval()/2); tick++ {
		peers := s.Lease.Peers()
		routine := tick%routineEvery == 0
		same := slices.EqualFunc(peers, known, func(a, b *pb.Peer) bool { return a.GetId() == b.GetId() })
		if !s.Threads.TakesWork() || same && !more && !routine {
			continue
		}
		known = peers
		queries := orphanQueries(peers)
		if routine {
			// A store that has lost writes brings back threads of this coordinator that are not in its memory.
			queries = append(queries, activeQuery(records.ActiveUnder(s.Lease.ID), kv.MaxReadLimit))
		}
		more = s.adopt(ctx, queries)
	}
}

func activeQuery(span records.Span, limit int) records.Query {
	return records.Query{Shard: records.MeshShard(), Table: records.ActiveTable, Span: span, Limit: limit}
}

// orphanQueries cover the active threads that are listed under none of the peers, which are sorted by id.
func orphanQueries(peers []*pb.Peer) []records.Query {
	var queries []records.Query
	rest := records.Prefix("")
	for _, peer := range peers {
		theirs := records.ActiveUnder(peer.GetId())
		queries = append(queries, activeQuery(records.Span{Start: rest.Start, End: theirs.Start}, page))
		rest.Start = theirs.End
	}
	return append(queries, activeQuery(rest, page))
}

// adopt takes over the threads that some queries find in any partition, and reports whether there may be more.
func (s *Sweeper) adopt(ctx context.Context, queries []records.Query) (more bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var orphans []string
	for _, query := range queries {
		pages, err := s.DB.Everywhere(ctx, query)
		more = more || err != nil
		for _, found := range pages {
			for _, entry := range found.GetEntries() {
				if key := string(entry.GetKey()); s.isOrphan(key) {
					orphans = append(orphans, key)
				}
			}
		}
	}
	// Coordinators that race for the same threads end up sharing them.
	rand.Shuffle(len(orphans), func(i, j int) { orphans[i], orphans[j] = orphans[j], orphans[i] })
	each(orphans, func(key string) {
		_, address := records.ParseActiveKey(key)
		s.Threads.Adopt(ctx, address, key)
	})
	return more || len(orphans) > 0
}

func (s *Sweeper) isOrphan(activeKey string) bool {
	owner, address := records.ParseActiveKey(activeKey)
	return address.Valid() && (owner != s.Lease.ID || !s.Threads.InMemory(address))
}
