package validate

import (
	"regexp"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxLimitText = 256
	// maxRate bounds the starts that the arbiter must remember for one allowance.
	maxRate        = 100_000
	shortestPeriod = time.Millisecond
	longestPeriod  = 31 * 24 * time.Hour
)

var (
	limitName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	limitKey  = regexp.MustCompile(`^(|user|thread|(context|config|metadata|state|arg)(\.[^.]+)+|arg)$`)
)

// Limit checks one that spans the mesh.
func Limit(limit *pb.Limit) error {
	refuse := func(format string, args ...any) error {
		return fault.New(fault.InvalidArgument, "limit %.80q "+format, append([]any{limit.GetName()}, args...)...)
	}
	target := limit.GetNode() + limit.GetTool() + limit.GetPool()
	switch {
	case !limitName.MatchString(limit.GetName()):
		return refuse("needs a name of up to 64 letters, digits, underscores and hyphens")
	case target == "":
		return refuse("needs a node, a tool or a pool")
	case max(len(target), len(limit.GetGraph()), len(limit.GetKey())) > maxLimitText:
		return refuse("has a target, a graph or a key of over %d bytes", maxLimitText)
	case !limitKey.MatchString(limit.GetKey()):
		return refuse("has the key %q; give `user`, `thread`, or a path such as `context.tenant` that starts with "+
			"context, config, metadata, state or arg", limit.GetKey())
	case bounds(limit.GetPerKey()) && limit.GetKey() == "":
		return refuse("has an allowance for each key, and no key")
	case !bounds(limit.GetTotal()) && !bounds(limit.GetPerKey()) && limit.GetPool() == "":
		return refuse("needs a concurrency or a rate")
	}
	for _, allowance := range []*pb.Allowance{limit.GetTotal(), limit.GetPerKey()} {
		per := allowance.GetPer().AsDuration()
		switch {
		case allowance.GetRate() == 0 && per != 0:
			return refuse("has a period, and no rate")
		case allowance.GetRate() > maxRate:
			return refuse("has a rate of over %d; give it for a shorter period", maxRate)
		case allowance.GetRate() > 0 && (per < shortestPeriod || per > longestPeriod):
			return refuse("has a rate, which needs a period of between 1 ms and 31 days")
		}
	}
	return nil
}

func bounds(allowance *pb.Allowance) bool {
	return allowance.GetConcurrency() > 0 || allowance.GetRate() > 0
}
