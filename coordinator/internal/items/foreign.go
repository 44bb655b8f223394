package items

import (
	"bytes"
	"context"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ImportForeign stores the items of another runtime, each by itself. They have no vectors until a search meets them.
func (s *Store) ImportForeign(
	ctx context.Context, namespace string, request *pb.ImportForeignItemsRequest,
) ([]*pb.ImportedItem, error) {
	if count := len(request.GetItems()); count > maxWrites {
		return nil, fault.New(fault.LimitExceeded, "a request writes %d items, over the limit of %d", count, maxWrites)
	}
	results := make([]*pb.ImportedItem, len(request.GetItems()))
	var group errgroup.Group
	group.SetLimit(commitsAtOnce)
	for i, foreign := range request.GetItems() {
		item, p, err := s.foreignItem(namespace, foreign)
		if err != nil {
			results[i] = &pb.ImportedItem{Error: fault.Of(err)}
			continue
		}
		group.Go(func() (err error) {
			if request.GetDryRun() {
				results[i], err = s.tryForeign(ctx, p, item)
			} else {
				results[i], err = s.putForeign(ctx, p, item)
			}
			return err
		})
	}
	return results, group.Wait()
}

func (s *Store) foreignItem(namespace string, foreign *pb.ForeignItem) (*recordpb.Item, place, error) {
	given := foreign.GetItem()
	p, err := itemPlace(namespace, given.GetPath(), given.GetKey())
	if err != nil {
		return nil, p, err
	}
	if !given.GetCreatedAt().IsValid() || !given.GetUpdatedAt().IsValid() {
		return nil, p, fault.New(fault.InvalidArgument, "a foreign item needs its times")
	}
	write := &pb.ItemWrite{Path: given.GetPath(), Key: given.GetKey(), Value: given.GetValue(), Ttl: foreign.GetTtl()}
	item, err := s.itemOf(write, nil)
	if err != nil {
		return nil, p, err
	}
	item.CreatedAt = given.GetCreatedAt()
	item.UpdatedAt = given.GetUpdatedAt()
	item.ImportedAsOf = given.GetUpdatedAt()
	item.ExpiresAt = s.expiry(item.GetTtl().AsDuration())
	if until := given.GetExpiresAt(); until != nil {
		item.ExpiresAt = s.expiry(max(until.AsTime().Sub(s.DB.Now()), 1))
	}
	return item, p, nil
}

// outcomeOver says what comes of a foreign item where old, which may be nil, is stored.
func (s *Store) outcomeOver(old, item *recordpb.Item) pb.ImportOutcome {
	asOf := old.GetImportedAsOf()
	isWrittenHere := !proto.Equal(asOf, old.GetUpdatedAt())
	// A source's times may be in whole seconds, so an item can change and keep its time.
	isSame := proto.Equal(asOf, item.GetUpdatedAt()) && (isWrittenHere || bytes.Equal(old.GetValue(), item.GetValue()))
	switch {
	case old == nil || expired(old, s.DB.Now()):
		return pb.ImportOutcome_IMPORT_OUTCOME_CREATED
	case asOf == nil || item.GetUpdatedAt().AsTime().Before(asOf.AsTime()):
		return pb.ImportOutcome_IMPORT_OUTCOME_TAKEN
	case isSame:
		return pb.ImportOutcome_IMPORT_OUTCOME_UNCHANGED
	case isWrittenHere:
		return pb.ImportOutcome_IMPORT_OUTCOME_DIVERGED
	}
	return pb.ImportOutcome_IMPORT_OUTCOME_UPDATED
}

func (s *Store) tryForeign(ctx context.Context, p place, item *recordpb.Item) (*pb.ImportedItem, error) {
	old, err := s.read(ctx, p)
	return &pb.ImportedItem{Outcome: s.outcomeOver(old, item)}, err
}

func (s *Store) putForeign(ctx context.Context, p place, item *recordpb.Item) (*pb.ImportedItem, error) {
	result := &pb.ImportedItem{}
	isWritten := func() bool {
		outcome := result.GetOutcome()
		return outcome == pb.ImportOutcome_IMPORT_OUTCOME_CREATED || outcome == pb.ImportOutcome_IMPORT_OUTCOME_UPDATED
	}
	err := s.apply(ctx, p, edit{next: func(old *recordpb.Item) *recordpb.Item {
		result.Outcome = s.outcomeOver(old, item)
		if isWritten() {
			return item
		}
		if result.GetOutcome() == pb.ImportOutcome_IMPORT_OUTCOME_UNCHANGED {
			return withLaterExpiry(old, item)
		}
		return old
	}})
	if err != nil || !isWritten() {
		return result, err
	}
	stored, err := records.First[recordpb.Item](s.DB.Get(ctx, p.Shard, p.table, p.key))
	result.Stored = shown(stored)
	return result, err
}

// withLaterExpiry catches up with reads at the source, which start an item's lifetime again and change nothing else.
func withLaterExpiry(old, item *recordpb.Item) *recordpb.Item {
	if old.GetExpiresAt() == nil || item.GetExpiresAt().GetSeconds() <= old.GetExpiresAt().GetSeconds()+1 {
		return old
	}
	next := proto.CloneOf(old)
	next.ExpiresAt = item.GetExpiresAt()
	return next
}
