package fleet

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// distinctWorkers counts the workers of the queues that match. One that is reconnecting may have two streams.
func (f *Fleet) distinctWorkers(match func(queues.Queue) bool) uint32 {
	f.mu.Lock()
	defer f.mu.Unlock()
	ids := map[string]bool{}
	for name, q := range f.queues {
		if match(name) {
			q.addWorkersTo(ids)
		}
	}
	return uint32(len(ids))
}

// addWorkersTo needs the fleet's lock.
func (q *queue) addWorkersTo(ids map[string]bool) {
	for s := range q.sessions {
		ids[s.hello.GetWorkerId()] = true
	}
}

// GraphWorkers counts the workers that host a version of a graph. Unless g is nil, it also counts those that host a
// node of its flow by name.
func (f *Fleet) GraphWorkers(namespace, graph, version string, g *spec.Graph) uint32 {
	named := map[queues.Queue]bool{}
	addNamedNodes(named, namespace, g)
	return f.distinctWorkers(func(q queues.Queue) bool {
		return named[q] || q.Namespace == namespace && q.Graph == graph && q.Version == version
	})
}

func addNamedNodes(named map[queues.Queue]bool, namespace string, g *spec.Graph) {
	if g == nil {
		return
	}
	for name, node := range g.Nodes {
		addNamedNodes(named, namespace, node.Subgraph)
		if node.Spec.GetHostedByName() && !node.Spec.GetCallable() {
			named[queues.Queue{Namespace: namespace, Pool: node.Pool, Name: name}] = true
		}
	}
}

// ToolWorkers counts the workers of each tool.
func (f *Fleet) ToolWorkers(namespace string, tools []*pb.ToolSpec) map[string]uint32 {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := map[string]uint32{}
	for _, tool := range tools {
		ids := map[string]bool{}
		name := queues.Queue{Namespace: namespace, Pool: tool.GetPool(), Name: tool.GetName(), Tool: true}
		if q := f.queues[name]; q != nil {
			q.addWorkersTo(ids)
		}
		counts[tool.GetName()] = uint32(len(ids))
	}
	return counts
}

// Pools reports on the pools of a namespace that have workers or tasks, sorted by name.
func (f *Fleet) Pools(namespace string) []*pb.Pool {
	return f.pools(func(name string) bool { return name == namespace })[namespace]
}

// Slots counts those of a pool's workers.
func (f *Fleet) Slots(namespace, pool string) int {
	for _, found := range f.Pools(namespace) {
		if found.GetName() == pool {
			return int(found.GetSlots())
		}
	}
	return 0
}

// AllPools is Pools for every namespace.
func (f *Fleet) AllPools() map[string][]*pb.Pool {
	return f.pools(func(string) bool { return true })
}

func (f *Fleet) pools(wanted func(namespace string) bool) map[string][]*pb.Pool {
	type poolKey struct{ namespace, pool string }
	type workerKey struct {
		poolKey
		worker string
	}
	byNamespace := map[string][]*pb.Pool{}
	pools := map[poolKey]*pb.Pool{}
	counted := map[workerKey]bool{}

	f.mu.Lock()
	defer f.mu.Unlock()
	for name, q := range f.queues {
		waiting := q.waiting.Load()
		running := q.running.Load()
		if !wanted(name.Namespace) || waiting == 0 && running == 0 && len(q.sessions) == 0 {
			continue
		}
		key := poolKey{namespace: name.Namespace, pool: name.Pool}
		pool := pools[key]
		if pool == nil {
			pool = &pb.Pool{Name: name.Pool}
			pools[key] = pool
			byNamespace[name.Namespace] = append(byNamespace[name.Namespace], pool)
		}
		pool.WaitingTasks += uint64(waiting)
		pool.RunningTasks += uint64(running)
		for s := range q.sessions {
			if worker := (workerKey{poolKey: key, worker: s.hello.GetWorkerId()}); !counted[worker] {
				counted[worker] = true
				pool.Workers++
				pool.Slots += uint64(s.hello.GetSlots())
			}
		}
	}
	for _, list := range byNamespace {
		slices.SortFunc(list, func(a, b *pb.Pool) int { return strings.Compare(a.GetName(), b.GetName()) })
	}
	return byNamespace
}

// ListWorkers lists a namespace's workers by id, each with this coordinator's tasks.
func (f *Fleet) ListWorkers(namespace string) []*pb.Worker {
	sessions := map[*session]struct{}{}
	f.mu.Lock()
	for name, q := range f.queues {
		if name.Namespace == namespace {
			maps.Copy(sessions, q.sessions)
		}
	}
	f.mu.Unlock()

	workers := map[string]*pb.Worker{}
	for s := range sessions {
		id := s.hello.GetWorkerId()
		if workers[id] == nil {
			workers[id] = &pb.Worker{
				Id:          id,
				Slots:       s.hello.GetSlots(),
				Hosted:      s.hello.GetHosted(),
				ConnectedAt: timestamppb.New(s.since),
			}
		}
		workers[id].RunningTasks += uint32(s.handles.count())
	}
	byID := func(a, b *pb.Worker) int { return strings.Compare(a.GetId(), b.GetId()) }
	return slices.SortedFunc(maps.Values(workers), byID)
}
