package space

import (
	"context"
	"fmt"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// These are shares of the store's limit. A warning comes before anything is deleted early.
const (
	warnFrom   = 0.75
	freeDownTo = 0.80
	tightFrom  = 0.90
	// A store that refuses commits shows a little less than its limit, once their buffers are gone.
	fullFrom = 0.99
)

// failureLasts is how long a refused commit is taken as proof that a nearly full store is full.
const failureLasts = time.Minute

const advice = "Raise its limit, or free space: `stepmesh threads --sort updated --oldest-first` finds old threads, " +
	"`stepmesh threads delete THREAD` deletes one, and `stepmesh threads set THREAD --keep-checkpoints N` or " +
	"`--ttl TIME` prunes or expires it. Coordinators restarted with --keep-checkpoints or --thread-ttl do that to all"

// Usage is how full the store was at the latest look.
type Usage struct {
	// Bytes is the sum over its shards. Ratio is of the fullest one, and 0 if none has a known limit.
	Bytes uint64
	Ratio float64
	// Level is a warning while the store is filling up, and a failure while it refuses new runs.
	Level pb.CheckLevel
}

// Usage reads nothing from the store.
func (k *Keeper) Usage() Usage {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.usage
}

// IsTight reports whether the store is too full for writes that can wait.
func (k *Keeper) IsTight() bool { return k.Usage().Ratio >= tightFrom }

// Inspect gives the store's own checks, with a verdict and advice in those that say how full it is.
func (k *Keeper) Inspect(ctx context.Context) []*pb.Check {
	checks := k.DB.Store.Inspect(ctx)
	usage := Usage{Level: pb.CheckLevel_CHECK_LEVEL_OK}
	for _, check := range checks {
		usage.Bytes += check.GetSpace().GetUsedBytes()
		usage.Ratio = max(usage.Ratio, ratioOf(check.GetSpace()))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.usage.Ratio >= tightFrom && usage.Ratio < tightFrom {
		k.failedAt = time.Time{}
	}
	refuses := time.Since(k.failedAt) < failureLasts
	for _, check := range checks {
		if check.GetSpace().GetLimitBytes() > 0 {
			judge(check, refuses)
			usage.Level = max(usage.Level, check.GetLevel())
		}
	}
	// A store on a disk does not know its limit until it meets it.
	if refuses && usage.Ratio == 0 {
		usage.Level = pb.CheckLevel_CHECK_LEVEL_FAILED
		detail := "the store has refused a commit for lack of space within the last minute. " + advice
		// The console knows a check of space by that field.
		checks = append(checks, &pb.Check{Name: "store space", Level: usage.Level, Detail: detail, Space: &pb.Space{}})
	}
	if usage.Level > max(k.usage.Level, pb.CheckLevel_CHECK_LEVEL_OK) {
		k.Log.Warn("the store is running out of space; `stepmesh doctor` says what to do", "bytes", usage.Bytes)
	}
	k.usage = usage
	return checks
}

func ratioOf(space *pb.Space) float64 {
	if space.GetLimitBytes() == 0 {
		return 0
	}
	return float64(space.GetUsedBytes()) / float64(space.GetLimitBytes())
}

func judge(check *pb.Check, refuses bool) {
	switch ratio := ratioOf(check.GetSpace()); {
	case ratio >= fullFrom || refuses && ratio >= tightFrom:
		check.Level = pb.CheckLevel_CHECK_LEVEL_FAILED
		check.Detail += ". The store is full, so new runs are refused. " + advice
	case ratio >= warnFrom:
		check.Level = max(check.GetLevel(), pb.CheckLevel_CHECK_LEVEL_WARNING)
		check.Detail += fmt.Sprintf(". The store is filling up: from %.0f%%, finished runs' events and cached results "+
			"are deleted early, and at the limit new runs are refused. %s", 100*tightFrom, advice)
	}
}
