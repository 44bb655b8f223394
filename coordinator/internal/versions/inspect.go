package versions

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Inspect reports on each graph of a namespace whose new runs would wait, although workers of it are running.
func (c *Chooser) Inspect(ctx context.Context, namespace string) []*pb.Check {
	// If the store is away, another check says so.
	graphs, _ := c.List(ctx, namespace)
	var checks []*pb.Check
	for _, graph := range graphs {
		s, err := c.survey(ctx, namespace, graph)
		if err != nil {
			continue
		}
		if check := s.inspect(); check != nil {
			checks = append(checks, check)
		}
	}
	return checks
}

func (s *survey) inspect() *pb.Check {
	current := s.specs[s.current()]
	if !current.NeedsOwnWorkers() || s.mayYetConnect(current.Version) {
		return nil
	}
	check := &pb.Check{Name: "graph " + current.Name}
	for _, other := range s.served() {
		pools := s.takenPools(current, other)
		switch {
		case !s.hasWorkers(current.Version):
			check.Level = pb.CheckLevel_CHECK_LEVEL_FAILED
			check.Detail = fmt.Sprintf("new runs wait for version %s, which an operator chose and no worker serves, "+
				"while version %s has workers; `stepmesh graphs follow` undoes the choice", current.Version, other)
			return check
		case len(pools) > 0:
			check.Level = pb.CheckLevel_CHECK_LEVEL_WARNING
			check.Detail = fmt.Sprintf("the workers of pool %s serve version %s, and new runs need version %s; unless "+
				"a rollout is under way, deploy the same build to every pool", spec.List(pools), other, current.Version)
			return check
		}
	}
	return nil
}
