// Package limits holds those of a coordinator's settings that its parts go by. coordinator.Config describes each,
// checks it, and gives it its default.
package limits

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Limits never change once a coordinator has started.
type Limits struct {
	Grace            time.Duration
	ReplayWindow     time.Duration
	ThreadTTL        time.Duration
	RetireAfter      time.Duration
	KeepCheckpoints  uint32
	MaxBytes         int
	MaxFanOut        int
	MaxQueuedRuns    int
	MaxActiveThreads int
}

// Retention is that of a thread which has none of its own.
func (l *Limits) Retention() *pb.Retention {
	return &pb.Retention{KeepCheckpoints: new(l.KeepCheckpoints), Ttl: durationpb.New(l.ThreadTTL)}
}
