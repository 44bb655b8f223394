package space

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// measured is a store whose shards are as full as a test says.
type measured struct {
	kv.Store
	shards []*pb.Space
}

func (m *measured) Inspect(context.Context) (checks []*pb.Check) {
	for _, shard := range m.shards {
		checks = append(checks, &pb.Check{Name: "shard", Level: pb.CheckLevel_CHECK_LEVEL_OK, Space: shard})
	}
	return checks
}

func percent(used uint64) *pb.Space { return &pb.Space{UsedBytes: used, LimitBytes: 100} }

func TestHowFullAStoreIsJudged(t *testing.T) {
	const (
		fine    = pb.CheckLevel_CHECK_LEVEL_OK
		warning = pb.CheckLevel_CHECK_LEVEL_WARNING
		failed  = pb.CheckLevel_CHECK_LEVEL_FAILED
	)
	unlimited := &pb.Space{UsedBytes: 5}
	bubble.Test(t, func(t *testing.T) {
		store := &measured{Store: kvtest.NewMemory()}
		db := records.NewDB(store)
		k := &Keeper{DB: db, Items: items.New(items.Options{DB: db}), Log: slog.New(slog.DiscardHandler)}
		for _, step := range []struct {
			story  string
			shards []*pb.Space
			after  time.Duration
			refuse bool
			want   pb.CheckLevel
		}{
			{story: "it has room", shards: []*pb.Space{percent(74)}, want: fine},
			{story: "one shard is filling up", shards: []*pb.Space{percent(1), percent(75)}, want: warning},
			{story: "it is at its limit", shards: []*pb.Space{percent(100)}, want: failed},
			{story: "it refuses just below", shards: []*pb.Space{percent(96)}, refuse: true, want: failed},
			{story: "that was a while ago", shards: []*pb.Space{percent(96)}, after: failureLasts, want: warning},
			{story: "it refuses again", shards: []*pb.Space{percent(96)}, refuse: true, want: failed},
			{story: "its limit is taken away", shards: []*pb.Space{unlimited}, want: fine},
			{story: "its disk is full", shards: []*pb.Space{unlimited}, refuse: true, want: failed},
			{story: "it has since refused nothing", after: failureLasts, want: fine},
			{story: "it refuses a huge commit", shards: []*pb.Space{percent(20)}, refuse: true, want: fine},
		} {
			store.shards = step.shards
			time.Sleep(step.after)
			if step.refuse {
				freed := k.freeForCommit(t.Context(), t.Context())
				if freed {
					t.Fatal("something was freed in an empty store")
				}
			}
			worst := fine
			for _, check := range k.Inspect(t.Context()) {
				worst = max(worst, check.GetLevel())
			}
			if worst != step.want || k.Usage().Level != step.want {
				t.Errorf("%s: the checks say %v and the usage %v, want %v", step.story, worst, k.Usage(), step.want)
			}
		}
	})
}
