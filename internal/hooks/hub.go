// Package hooks is the mesh's side of hook.proto: it calls a project's code, outside any task, on
// whichever of its workers is least busy. A call that no worker answers in time fails.
package hooks

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	defaultSlots = 256
	// handOverEvery is how often the hub looks for settings whose worker has gone.
	handOverEvery = 2 * time.Second
)

// Hub holds the workers that are connected to one coordinator. It is safe for concurrent use.
type Hub struct {
	Projects *project.Store
	log      *slog.Logger

	mu    sync.Mutex
	hosts map[string][]*host
	// changed, unless it is nil, is closed when a host arrives or a slot comes free.
	changed chan struct{}
	// picks counts calls, so that hosts which are equally busy take turns.
	picks uint64
	api   API
}

// host is a connected worker. The hub's lock guards all but its Remote and its offer.
type host struct {
	*Remote
	offer    *pb.HookOffer
	draining bool
	// open counts, by hook, the calls that have had no result. Each hook has slots of its own, since
	// one may wait for another: a project's route for an authorisation, say.
	open     map[*hook]int
	lastPick uint64
}

// NewHub returns a hub that takes no workers until Projects is open.
func NewHub(log *slog.Logger) *Hub {
	return &Hub{Projects: project.NewStore(), log: log, hosts: map[string][]*host{}}
}

// Members says which coordinators there are.
type Members func() (ownID string, all []*pb.Peer)

// Host serves a worker's stream until it breaks or ctx ends.
func (h *Hub) Host(ctx context.Context, stream Stream, members Members) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	offer := first.GetOffer()
	if offer == nil {
		return fault.New(fault.InvalidArgument, "a stream starts with a HookOffer")
	}
	namespace, err := records.Namespace(offer.GetNamespace())
	if err != nil {
		return err
	}
	if isProject(offer) {
		if err := h.Projects.Declare(ctx, namespace, offer, h.Offers(namespace)); err != nil {
			return err
		}
	}
	ownID, all := members()
	if len(all) > 1 {
		// The worker is accepted only once the other coordinators have read what it declared.
		rpc.Sleep(ctx, project.FreshFor)
	}
	worker := &host{
		Remote: NewRemote(&pb.HookAccepted{CoordinatorId: ownID, Peers: all}),
		offer:  offer,
		open:   map[*hook]int{},
	}
	h.update(func() { h.hosts[namespace] = append(h.hosts[namespace], worker) })
	defer h.update(func() { h.remove(namespace, worker) })
	peers := func() []*pb.Peer {
		_, all := members()
		return all
	}
	return worker.Serve(ctx, stream, peers, func() { h.update(func() { worker.draining = true }) })
}

func (h *Hub) remove(namespace string, worker *host) {
	h.hosts[namespace] = slices.DeleteFunc(h.hosts[namespace], func(other *host) bool { return other == worker })
	if len(h.hosts[namespace]) == 0 {
		delete(h.hosts, namespace)
	}
}

// update makes a change under the lock, and wakes the calls that wait for a host.
func (h *Hub) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// Offers lists those of a namespace's projects' workers that take calls.
func (h *Hub) Offers(namespace string) []*pb.HookOffer {
	h.mu.Lock()
	defer h.mu.Unlock()
	var offers []*pb.HookOffer
	for _, worker := range h.hosts[namespace] {
		if !worker.draining && isProject(worker.offer) {
			offers = append(offers, worker.offer)
		}
	}
	return offers
}

// choice is the outcome of looking for a host.
type choice struct {
	// host is nil if none has a free slot. Then changed says when to look again.
	host    *host
	changed <-chan struct{}
	// offered says that some host would do, but for its slots.
	offered bool
}

// takeSlot fills a slot of the least busy host that suits. A host that has frozen keeps its slots
// filled, so calls soon avoid it.
func (h *Hub) takeSlot(namespace string, kind *hook, suits func(*pb.HookOffer) bool) choice {
	h.mu.Lock()
	defer h.mu.Unlock()
	var found choice
	for _, worker := range h.hosts[namespace] {
		if worker.draining || worker.isGone() || !suits(worker.offer) {
			continue
		}
		found.offered = true
		if worker.open[kind] >= int(cmp.Or(worker.offer.GetSlots(), defaultSlots)) {
			continue
		}
		if found.host == nil || worker.lessBusyThan(found.host, kind) {
			found.host = worker
		}
	}
	if found.host == nil {
		if h.changed == nil {
			h.changed = make(chan struct{})
		}
		found.changed = h.changed
		return found
	}
	h.picks++
	found.host.lastPick = h.picks
	found.host.open[kind]++
	return found
}

func (w *host) lessBusyThan(other *host, kind *hook) bool {
	if w.open[kind] != other.open[kind] {
		return w.open[kind] < other.open[kind]
	}
	return w.lastPick < other.lastPick
}

func (w *host) isGone() bool {
	select {
	case <-w.gone:
		return true
	default:
		return false
	}
}

// Run hands the settings of workers that have gone to those that remain, until ctx ends. A worker
// must be missing twice, since it may only be on its way to this coordinator.
func (h *Hub) Run(ctx context.Context) {
	missing := map[string][]int64{}
	for rpc.Sleep(ctx, handOverEvery) {
		h.mu.Lock()
		namespaces := slices.Collect(maps.Keys(h.hosts))
		h.mu.Unlock()
		missedBefore := missing
		missing = map[string][]int64{}
		for _, namespace := range namespaces {
			missing[namespace] = h.handOver(ctx, namespace, missedBefore[namespace])
		}
	}
}

// handOver returns the workers that are missing now. If the store is away, the next round tries again.
func (h *Hub) handOver(ctx context.Context, namespace string, missedBefore []int64) []int64 {
	settings, err := h.Projects.Of(ctx, namespace)
	if err != nil {
		return nil
	}
	connected := h.Offers(namespace)
	missing := settings.Orphans(connected)
	gone := slices.DeleteFunc(missedBefore, func(start int64) bool { return !slices.Contains(missing, start) })
	if len(gone) > 0 {
		_ = h.Projects.HandOver(ctx, namespace, gone, connected)
	}
	return missing
}
