package sweep

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const settleEvery = time.Second

// watchVersions stores which versions are current, and retires those that have had no worker for too long. It is the
// job of the first coordinator, once its workers have had time to connect.
func (s *Sweeper) watchVersions(ctx context.Context) {
	for rpc.Sleep(ctx, settleEvery) {
		unsettled := s.Fleet.Unsettled()
		peers := s.Lease.Peers()
		isFirst := len(peers) > 0 && peers[0].GetId() == s.Lease.ID
		if !isFirst || s.Lease.ValidFor() < s.Limits.Grace {
			continue
		}
		for _, graph := range unsettled {
			_ = s.Versions.Settle(ctx, graph)
		}
		if s.Limits.RetireAfter > 0 {
			s.retireVersions(ctx)
		}
	}
}

func (s *Sweeper) retireVersions(ctx context.Context) {
	seen := map[fleet.GraphName]bool{}
	for _, q := range s.Fleet.Served() {
		graph := fleet.GraphName{Namespace: q.Namespace, Graph: q.Graph}
		if q.Graph != "" && !seen[graph] {
			seen[graph] = true
			_ = s.Versions.RetireAbsent(ctx, graph, s.Limits.RetireAfter)
		}
	}
}
