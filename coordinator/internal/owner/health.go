package owner

import (
	"context"
	"slices"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Ready reports whether the owner takes work.
func (o *Owner) Ready() bool { return o.threads.TakesWork() }

// Trouble returns why the store cannot be written to now, or nil.
func (o *Owner) Trouble() error { return o.threads.Trouble() }

// Members returns this coordinator's id, and lists every live one.
func (o *Owner) Members() (ownID string, all []*pb.Peer) { return o.lease.ID, o.lease.Peers() }

// Others lists the other live coordinators.
func (o *Owner) Others() []*pb.Peer {
	return slices.DeleteFunc(slices.Clone(o.lease.Peers()), func(p *pb.Peer) bool { return p.GetId() == o.lease.ID })
}

// Load is how busy an owner is.
type Load struct {
	Threads, StalledCommits int
	// Pools is by namespace.
	Pools map[string][]*pb.Pool
}

// Load reports on all namespaces.
func (o *Owner) Load() Load {
	return Load{
		Threads:        o.threads.count(),
		StalledCommits: o.services.Status.Stalled(),
		Pools:          o.Fleet.AllPools(),
	}
}

// isolationGraces is how many graces callers wait here while the store is away. After that they are sent off, since
// it may be away only for this coordinator.
const isolationGraces = 4

func (o *Owner) watchIsolation(ctx context.Context) {
	away := 0
	for rpc.Sleep(ctx, o.options.Limits.Grace) {
		if o.lease.Valid() {
			away = 0
			continue
		}
		away++
		if away >= isolationGraces {
			o.threads.sendCallersOff()
		}
	}
}

// logOutages says why the lease cannot be renewed, which an idle coordinator would not otherwise.
func (o *Owner) logOutages(ctx context.Context) {
	away := false
	for rpc.Sleep(ctx, o.lease.Interval()) {
		trouble := o.lease.Trouble()
		valid := o.lease.Valid()
		if !away && !valid && trouble != nil {
			away = true
			o.options.Log.Warn("waiting for the store", "error", trouble)
		} else if away && valid {
			away = false
			o.options.Log.Info("store is reachable")
		}
	}
}
