package httpapi

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The strategies of a ttl, and of pruning.
const (
	deleteWhole = "delete"
	keepLatest  = "keep_latest"
)

// maxMinutes is 100 years.
const maxMinutes = 100 * 365 * 24 * 60

// lifetime says what becomes of a thread that has not changed for some time.
type lifetime struct {
	Strategy string `json:"strategy" jsonschema:"enum=delete,enum=keep_latest"`
	// Minutes is 0 for never, and nil for the time that the thread has already.
	Minutes *float64 `json:"ttl"`
}

func (l *lifetime) check() error {
	if l == nil {
		return nil
	}
	if l.Minutes != nil && (*l.Minutes < 0 || *l.Minutes > maxMinutes) {
		return invalid("ttl.ttl must be a number of minutes from 0 to %d, where 0 means never", maxMinutes)
	}
	return oneOf("ttl.strategy", l.Strategy, deleteWhole, keepLatest)
}

// over lays the lifetime over a thread's retention. Either may be nil.
func (l *lifetime) over(old *pb.Retention) *pb.Retention {
	if l == nil || *l == (lifetime{}) {
		return old
	}
	after := cmp.Or(old.GetTrimAfter(), old.GetTtl())
	if l.Minutes != nil {
		after = durationpb.New(time.Duration(*l.Minutes * float64(time.Minute)))
	}
	next := &pb.Retention{Ttl: after}
	if old != nil {
		next.KeepCheckpoints = old.KeepCheckpoints
	}
	if l.Strategy == keepLatest {
		next.TrimAfter = after
		next.Ttl = &durationpb.Duration{} // or the coordinator's own ttl would delete the thread
	}
	return next
}

// retention is that of the threads which the API creates.
func (c *call) retention() *pb.Retention {
	settings := c.project.Settings()
	if after := settings.GetThreadTrimAfter(); after != nil {
		return &pb.Retention{TrimAfter: after, Ttl: &durationpb.Duration{}}
	}
	if ttl := settings.GetThreadTtl(); ttl != nil {
		return &pb.Retention{Ttl: ttl}
	}
	return nil
}

type lifetimeStatus struct {
	Strategy  string    `json:"strategy" jsonschema:"enum=delete,enum=keep_latest"`
	Minutes   float64   `json:"ttl_minutes"`
	ExpiresAt time.Time `json:"expires_at"`
}

// lifetimeOf is nil for a thread that has none of its own.
func lifetimeOf(t *pb.Thread) *lifetimeStatus {
	strategy := deleteWhole
	after := t.GetRetention().GetTtl().AsDuration()
	if after == 0 {
		strategy = keepLatest
		after = t.GetRetention().GetTrimAfter().AsDuration()
	}
	if after == 0 {
		return nil
	}
	return &lifetimeStatus{strategy, after.Minutes(), t.GetUpdatedAt().AsTime().Add(after)}
}
