package items

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func expired(item *recordpb.Item, now time.Time) bool {
	return item.GetExpiresAt() != nil && !now.Before(item.GetExpiresAt().AsTime())
}

// expiry is the end of a lifetime that starts now. A lifetime of zero has none.
func (s *Store) expiry(ttl time.Duration) *timestamppb.Timestamp {
	if ttl <= 0 {
		return nil
	}
	return timestamppb.New(records.TimeOf(uint64(records.Later(s.DB.Now(), ttl))))
}

// lifetime is for an item that expires.
func lifetime(item *recordpb.Item) time.Duration {
	if item.GetTtl() != nil {
		return item.GetTtl().AsDuration()
	}
	return item.GetExpiresAt().AsTime().Sub(item.GetUpdatedAt().AsTime())
}

// worthRefreshing is false while a refresh would gain less than a second, and less than 1% of the
// item's lifetime. So an item that many read at once is not rewritten by each of them.
func (s *Store) worthRefreshing(item *recordpb.Item) bool {
	if item.GetExpiresAt() == nil {
		return false
	}
	ttl := lifetime(item)
	gain := s.expiry(ttl).AsTime().Sub(item.GetExpiresAt().AsTime())
	return gain >= min(time.Second, ttl/100)
}

// refreshes reports whether a read in this mode refreshes, which may be up to the namespace.
func (s *Store) refreshes(ctx context.Context, namespace string, mode pb.Refresh) (bool, error) {
	if mode == pb.Refresh_REFRESH_ALWAYS || mode == pb.Refresh_REFRESH_NEVER {
		return mode == pb.Refresh_REFRESH_ALWAYS, nil
	}
	settings, err := s.Hooks.Projects.Of(ctx, namespace)
	if err != nil {
		return false, err
	}
	if store := settings.GetStore(); store != nil && store.RefreshOnRead != nil {
		return store.GetRefreshOnRead(), nil
	}
	return mode == pb.Refresh_REFRESH_UNLESS_OFF, nil
}

// refresh starts the lifetimes of items that have been read again, in the store and in the items.
func (s *Store) refresh(ctx context.Context, namespace string, mode pb.Refresh, items ...*recordpb.Item) error {
	var due []*recordpb.Item
	for _, item := range items {
		if s.worthRefreshing(item) {
			due = append(due, item)
		}
	}
	if len(due) == 0 {
		return nil
	}
	wanted, err := s.refreshes(ctx, namespace, mode)
	if !wanted {
		return err
	}
	return each(due, func(_ int, item *recordpb.Item) error {
		renew := s.amend(item, func(next *recordpb.Item) {
			// Another reader may have done it meanwhile.
			if s.worthRefreshing(next) {
				next.Ttl = durationpb.New(lifetime(next))
				next.ExpiresAt = s.expiry(lifetime(next))
			}
			item.ExpiresAt = next.GetExpiresAt()
		})
		renew.urgent = true
		return s.apply(ctx, placeOf(namespace, item), renew)
	})
}

// Expire deletes an entry if its time has come.
func (s *Store) Expire(ctx context.Context, shard records.Shard, job *recordpb.DueItem) error {
	remove := edit{urgent: true, next: func(old *recordpb.Item) *recordpb.Item {
		if expired(old, s.DB.Now()) {
			return nil
		}
		return old
	}}
	return s.apply(ctx, place{shard, job.GetTable(), string(job.GetKey())}, remove)
}
