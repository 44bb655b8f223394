package sweep

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (s *Sweeper) timers() jobTable { return jobTable{records.TimerTable, s.Lease.UpToDate, s.fire} }

// fire leaves a timer's entry to the record that it belongs to, unless that does not know of it.
func (s *Sweeper) fire(ctx context.Context, shard records.Shard, job *recordpb.Due, key string) []*pb.Mutation {
	at := records.DueAt(key)
	var known bool
	var err error
	switch kind := job.GetKind().(type) {
	case *recordpb.Due_Thread:
		var timerAt int64
		timerAt, err = s.Threads.FireTimer(ctx, records.Address{Namespace: shard.Namespace, Key: kind.Thread})
		known = timerAt == at
	case *recordpb.Due_Schedule:
		known, err = s.Schedules.Fire(ctx, shard.Namespace, kind.Schedule, at)
	case *recordpb.Due_Delivery:
		known, err = s.Deliveries.Fire(ctx, shard.Namespace, kind.Delivery, at)
	}
	if err != nil {
		return nil
	}
	if known {
		metrics.TimerLateness.Observe(s.DB.Now().Sub(time.Unix(0, at)).Seconds())
		return nil
	}
	return []*pb.Mutation{records.Delete(records.TimerTable, records.Key(key))}
}
