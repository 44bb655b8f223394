package versions

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// survey is a graph's versions and their workers at one moment.
type survey struct {
	graph *pb.Graph
	// These are by version. specs has the current one, and those that have workers.
	present map[string]fleet.Presence
	specs   map[string]*spec.Graph

	now                 time.Time
	reachableFor, grace time.Duration
}

func (s *survey) hasWorkers(version string) bool { return len(s.present[version].Pools) > 0 }

// absentFor is how long a version has had no workers, as far as this coordinator can tell.
func (s *survey) absentFor(version string) time.Duration {
	if s.hasWorkers(version) {
		return 0
	}
	return min(s.now.Sub(s.present[version].Since), s.reachableFor)
}

// mayYetConnect reports whether a version's workers may be running, and only have not found this coordinator yet.
func (s *survey) mayYetConnect(version string) bool {
	_, wasSeen := s.present[version]
	return !wasSeen && s.reachableFor < s.grace/2
}

// served lists the versions that have workers, newest first. Those too old to be listed in the record come last.
func (s *survey) served() []string {
	var versions []string
	for version := range s.present {
		if s.hasWorkers(version) {
			versions = append(versions, version)
		}
	}
	place := func(version string) int {
		return slices.Index(s.graph.GetVersions(), registry.Find(s.graph, version))
	}
	slices.SortFunc(versions, func(a, b string) int { return cmp.Or(place(b)-place(a), cmp.Compare(a, b)) })
	return versions
}

// takenPools lists the pools in which g has no workers and another version has. In a rollout, those have been replaced
// already, or not yet. A pool that has no workers at all has only been scaled to zero.
func (s *survey) takenPools(g *spec.Graph, other string) []string {
	return slices.DeleteFunc(g.Pools(), func(pool string) bool {
		return slices.Contains(s.present[g.Version].Pools, pool) || !slices.Contains(s.present[other].Pools, pool)
	})
}

// drawbacks ranks a version that has workers. Lower is better.
func (s *survey) drawbacks(version string, served []string) int {
	hasTakenAPool := func(other string) bool { return len(s.takenPools(s.specs[version], other)) > 0 }
	rank := 0
	for _, drawback := range []bool{
		registry.Find(s.graph, version).GetRetired(),
		slices.ContainsFunc(served, hasTakenAPool),
		s.present[version].Flapping,
	} {
		rank *= 2
		if drawback {
			rank++
		}
	}
	return rank
}

// best is the newest of the served versions that have the fewest drawbacks, or "".
func (s *survey) best(isWanted func(version string) bool) string {
	served := s.served()
	candidates := slices.DeleteFunc(slices.Clone(served), func(version string) bool {
		return registry.Find(s.graph, version).GetPassedOver() || !isWanted(version)
	})
	if len(candidates) <= 1 {
		return cmp.Or(candidates...)
	}
	return slices.MinFunc(candidates, func(a, b string) int { return s.drawbacks(a, served) - s.drawbacks(b, served) })
}

// current is the version that new input runs on.
func (s *survey) current() string {
	stored := s.graph.GetCurrentVersion()
	pinHolds := s.graph.GetPinned() && s.absentFor(stored) < s.grace
	if pinHolds || s.mayYetConnect(stored) || !s.specs[stored].NeedsOwnWorkers() {
		return stored
	}
	return cmp.Or(s.best(func(string) bool { return true }), stored)
}

// currentOfBuild prefers the versions that one program serves, even as it shuts down or reconnects, unless build is
// empty.
func (s *survey) currentOfBuild(build string) string {
	current := s.current()
	isOfBuild := func(version string) bool { return s.specs[version].Spec.GetBuild() == build }
	if build == "" || isOfBuild(current) {
		return current
	}
	lingering := slices.DeleteFunc(s.lingering(), func(version string) bool { return !isOfBuild(version) })
	return cmp.Or(s.best(isOfBuild), cmp.Or(lingering...), current)
}

// lingering lists the versions that have workers which are shutting down, or whose workers may yet come back.
func (s *survey) lingering() []string {
	versions := slices.Sorted(maps.Keys(s.present))
	return slices.DeleteFunc(versions, func(version string) bool {
		listed := registry.Find(s.graph, version)
		isUnwanted := listed.GetRetired() || listed.GetPassedOver()
		mayComeBack := !s.hasWorkers(version) && s.absentFor(version) < s.grace && !isUnwanted
		return !s.present[version].Leaving && !mayComeBack
	})
}

// shouldLeave reports whether a thread on one version moves to the current one. A run that is under way gives its own
// workers the grace to come back, and moves only to a version that can take it on.
func (s *survey) shouldLeave(own, current *spec.Graph, underWay bool) bool {
	canGoOn := s.hasWorkers(current.Version) || !current.NeedsOwnWorkers()
	switch {
	case underWay && !canGoOn:
		return false
	case registry.Find(s.graph, own.Version).GetRetired():
		return true
	case !own.NeedsOwnWorkers():
		// Its nodes are found by name, so only a migration shows that their code now needs another form of the state.
		return !underWay && len(current.Spec.GetMigrations()) > len(own.Spec.GetMigrations())
	case s.mayYetConnect(own.Version), underWay && s.present[own.Version].Leaving:
		return false
	case underWay && s.reachableFor < s.grace:
		return false // the workers of some of its pools may not have found this coordinator again
	case s.hasWorkers(own.Version):
		return len(s.takenPools(own, current.Version)) > 0
	}
	return !underWay || s.absentFor(own.Version) >= s.grace
}

// settle makes the record say which version is current, and ends the choices that a later deploy has overtaken.
func (s *survey) settle() {
	for _, v := range s.graph.GetVersions() {
		if s.absentFor(v.GetVersion()) >= s.grace {
			v.PassedOver = false
		}
	}
	current := s.current()
	listed := registry.Find(s.graph, current)
	if current != s.graph.GetCurrentVersion() && listed != nil {
		s.graph.CurrentVersion = current
		s.graph.Pinned = false
		listed.Retired = false
	}
}
