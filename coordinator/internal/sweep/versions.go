package sweep

import "context"

// retireVersions retires those that have had no worker for too long. It is the job of the first coordinator, once its
// workers have had time to connect.
func (s *Sweeper) retireVersions(ctx context.Context) {
	peers := s.Lease.Peers()
	isFirst := len(peers) > 0 && peers[0].GetId() == s.Lease.ID
	if s.Limits.RetireAfter == 0 || !isFirst || s.Lease.ValidFor() < s.Limits.Grace {
		return
	}
	type graphKey struct{ namespace, graph string }
	seen := map[graphKey]bool{}
	for _, q := range s.Fleet.Served() {
		key := graphKey{namespace: q.Namespace, graph: q.Graph}
		if q.Graph == "" || seen[key] {
			continue
		}
		seen[key] = true
		served := func(version string) bool { return s.Fleet.GraphWorkers(q.Namespace, q.Graph, version, nil) > 0 }
		_ = s.Graphs.RetireAbsent(ctx, q.Namespace, q.Graph, s.Limits.RetireAfter, served)
	}
}
