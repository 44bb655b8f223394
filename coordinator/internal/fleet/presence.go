package fleet

import (
	"maps"
	"slices"
	"time"
)

const (
	// A version that has lost its last worker flapLosses times within rememberFor is flapping, until it has been
	// served for steadyAfter.
	flapLosses  = 2
	rememberFor = 10 * time.Minute
	steadyAfter = 30 * time.Second
)

// GraphName names a graph in the whole mesh.
type GraphName struct{ Namespace, Graph string }

// Presence is what this coordinator has seen of the workers of one version of a graph.
type Presence struct {
	// Pools lists those in which it has workers that take tasks.
	Pools []string
	// Leaving says that some of its workers are shutting down, and still finish its runs. They count in nothing else.
	Leaving bool
	// Since is when it gained its first worker, or lost its last.
	Since time.Time
	// Flapping says that it keeps losing its workers, as one that crashes soon after it starts does.
	Flapping bool
}

// presence is guarded by the fleet's lock.
type presence struct {
	// workers counts streams by pool.
	workers map[string]int
	leaving int
	since   time.Time
	losses  []time.Time
}

// count adds to the streams of a version in a pool. The caller has the lock.
func (f *Fleet) count(graph GraphName, version, pool string, added int) {
	now := time.Now()
	if f.graphs[graph] == nil {
		f.graphs[graph] = map[string]*presence{}
	}
	p := f.graphs[graph][version]
	if p == nil {
		p = &presence{workers: map[string]int{}}
		f.graphs[graph][version] = p
	}
	if len(p.workers) == 0 {
		p.since = now
	}
	p.workers[pool] += added
	maps.DeleteFunc(p.workers, func(_ string, streams int) bool { return streams == 0 })
	if len(p.workers) == 0 {
		p.since = now
		p.losses = append(p.losses[max(0, len(p.losses)-flapLosses+1):], now)
	}
}

// Presence reports, by version, on those of a graph that have had workers lately.
func (f *Fleet) Presence(graph GraphName) map[string]Presence {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make(map[string]Presence, len(f.graphs[graph]))
	for version, p := range f.graphs[graph] {
		losesOften := len(p.losses) == flapLosses && time.Since(p.losses[0]) < rememberFor
		all[version] = Presence{
			Pools:    slices.Collect(maps.Keys(p.workers)),
			Leaving:  p.leaving > 0,
			Since:    p.since,
			Flapping: losesOften && time.Since(p.since) < steadyAfter,
		}
	}
	return all
}

// Unsettled lists the graphs in which a version has gained or lost its workers lately, or that have several. It
// forgets the versions that have long had none.
func (f *Fleet) Unsettled() []GraphName {
	f.mu.Lock()
	defer f.mu.Unlock()
	var unsettled []GraphName
	for graph, versions := range f.graphs {
		maps.DeleteFunc(versions, func(_ string, p *presence) bool {
			return len(p.workers) == 0 && p.leaving == 0 && time.Since(p.since) > rememberFor
		})
		isNew := func(p *presence) bool { return time.Since(p.since) < steadyAfter }
		switch {
		case len(versions) == 0:
			delete(f.graphs, graph)
		case len(versions) > 1 || slices.ContainsFunc(slices.Collect(maps.Values(versions)), isNew):
			unsettled = append(unsettled, graph)
		}
	}
	return unsettled
}
