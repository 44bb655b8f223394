package versions

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// An operator's choice holds against the versions that had workers when it was made, which are marked as passed over.
// One that is deployed later is a newer choice, and takes over once the chosen version has lost its workers.

// choose changes one version in a graph's record, which it first settles.
func (c *Chooser) choose(
	ctx context.Context, name fleet.GraphName, version string, change func(*survey, *pb.GraphVersion) error,
) (*pb.Graph, error) {
	return c.Change(ctx, name.Namespace, name.Graph, func(record *recordpb.Graph) error {
		found := registry.Find(record.GetInfo(), version)
		if found == nil {
			return noVersion(record.GetInfo(), version)
		}
		s, err := c.survey(ctx, name.Namespace, record.GetInfo())
		if err != nil {
			return err
		}
		s.settle()
		delete(record.GetAbsentSince(), version)
		return change(s, found)
	})
}

func noVersion(graph *pb.Graph, version string) error {
	var known []string
	for _, v := range slices.Backward(graph.GetVersions()) {
		known = append(known, v.GetVersion())
	}
	return fault.New(
		fault.NotFound,
		"graph %q has no version %.40q; it has %s",
		graph.GetName(),
		version,
		spec.List(known),
	)
}

// Pin points new input at a version.
func (c *Chooser) Pin(ctx context.Context, name fleet.GraphName, version string) (*pb.Graph, error) {
	return c.choose(ctx, name, version, func(s *survey, chosen *pb.GraphVersion) error {
		for _, v := range s.graph.GetVersions() {
			v.PassedOver = v != chosen && s.hasWorkers(v.GetVersion())
		}
		s.graph.CurrentVersion = version
		s.graph.Pinned = true
		chosen.Retired = false
		return nil
	})
}

// Unpin undoes every choice, so that the current version follows the workers.
func (c *Chooser) Unpin(ctx context.Context, name fleet.GraphName) (*pb.Graph, error) {
	return c.Change(ctx, name.Namespace, name.Graph, func(record *recordpb.Graph) error {
		record.Info.Pinned = false
		for _, v := range record.GetInfo().GetVersions() {
			v.PassedOver = false
			v.Retired = false
		}
		return c.Show(ctx, name.Namespace, record.GetInfo())
	})
}

// Retire makes a version's threads move to the current one, although it may have workers.
func (c *Chooser) Retire(ctx context.Context, name fleet.GraphName, version string) (*pb.Graph, error) {
	return c.choose(ctx, name, version, func(s *survey, v *pb.GraphVersion) error {
		if s.graph.GetCurrentVersion() == version {
			return fault.New(fault.InvalidArgument,
				"%s is the current version of graph %q; make another one current first", version, name.Graph)
		}
		v.Retired = true
		v.PassedOver = s.hasWorkers(version)
		return nil
	})
}

// RetireAbsent retires the versions older than the current one that have had no worker for the given time while the
// current one had.
func (c *Chooser) RetireAbsent(ctx context.Context, name fleet.GraphName, after time.Duration) error {
	present := c.Fleet.Presence(name)
	isServed := func(version string) bool { return len(present[version].Pools) > 0 }
	_, err := c.Change(ctx, name.Namespace, name.Graph, func(record *recordpb.Graph) error {
		info := record.GetInfo()
		absent := map[string]int64{}
		now := time.Now().UnixNano()
		for _, v := range info.GetVersions() {
			if v.GetVersion() == info.GetCurrentVersion() || !isServed(info.GetCurrentVersion()) {
				break
			}
			if v.GetRetired() || isServed(v.GetVersion()) {
				continue
			}
			since := cmp.Or(record.GetAbsentSince()[v.GetVersion()], now)
			v.Retired = now-since >= int64(after)
			if !v.GetRetired() {
				absent[v.GetVersion()] = since
			}
		}
		record.AbsentSince = absent
		return nil
	})
	return err
}
