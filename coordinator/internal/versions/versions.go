// Package versions decides which version of a graph new input runs on, and when a thread leaves its own. It goes by
// the workers that are connected, and by what an operator has chosen.
package versions

import (
	"context"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Chooser is a registry that knows of one coordinator's workers. Every worker connects to every coordinator, so they
// all choose alike. It is safe for concurrent use.
type Chooser struct {
	*registry.Registry
	Fleet *fleet.Fleet
	// ReachableFor is how long workers have been able to reach this coordinator without a break.
	ReachableFor func() time.Duration
	// Grace is how long a worker may be away before it counts as gone.
	Grace time.Duration
}

// survey looks at a graph's workers, and reads the specs of its current version and of those that have or
// may soon have any.
func (c *Chooser) survey(ctx context.Context, namespace string, graph *pb.Graph) (*survey, error) {
	s := &survey{
		graph:        graph,
		present:      c.Fleet.Presence(fleet.GraphName{Namespace: namespace, Graph: graph.GetName()}),
		specs:        map[string]*spec.Graph{},
		now:          time.Now(),
		reachableFor: c.ReachableFor(),
		grace:        c.Grace,
	}
	for _, version := range slices.Concat(s.served(), s.lingering(), []string{graph.GetCurrentVersion()}) {
		g, err := c.Version(ctx, namespace, graph.GetName(), version)
		if err != nil && version == graph.GetCurrentVersion() || fault.Is(err, fault.Unavailable) {
			return nil, err
		}
		if err != nil {
			delete(s.present, version) // its worker is about to register it with a store that has lost it
		}
		s.specs[version] = g
	}
	return s, nil
}

// Resolve returns the registered version of a graph to run.
func (c *Chooser) Resolve(ctx context.Context, namespace string, wish draft.Wish) (*spec.Graph, error) {
	graph, err := c.Graph(ctx, namespace, wish.Graph)
	if err != nil {
		return nil, err
	}
	s, err := c.survey(ctx, namespace, graph)
	if err != nil {
		return nil, err
	}
	current := s.specs[s.currentOfBuild(wish.Build)]
	becameFactory := current.Spec.GetFactory() && !spec.IsShape(wish.From)
	if wish.From == "" || becameFactory && !wish.UnderWay {
		return current, nil
	}
	own, err := c.Version(ctx, namespace, wish.Graph, spec.Registered(wish.From))
	if err != nil || !s.shouldLeave(own, current, wish.UnderWay) {
		return own, err
	}
	return current, nil
}

// Show brings a graph's record up to date with its workers, without storing it.
func (c *Chooser) Show(ctx context.Context, namespace string, graph *pb.Graph) error {
	s, err := c.survey(ctx, namespace, graph)
	if err == nil {
		s.settle()
	}
	return err
}

// Settle stores what Show shows, so that a graph whose workers all go remembers the version that it last had.
func (c *Chooser) Settle(ctx context.Context, name fleet.GraphName) error {
	_, err := c.Change(ctx, name.Namespace, name.Graph, func(record *recordpb.Graph) error {
		return c.Show(ctx, name.Namespace, record.GetInfo())
	})
	return err
}
