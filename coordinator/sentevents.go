package coordinator

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// waitersPage is how many of the threads that wait for a key are read at a time, and sendsAtOnce how many of them
	// are sent the event at a time.
	waitersPage = 1000
	sendsAtOnce = 32
)

func (a *api) SendEvent(ctx context.Context, request *pb.SendEventRequest) (*pb.SendEventResponse, error) {
	event := request.GetEvent()
	if err := validate.SentEvent(event); err != nil {
		return nil, err
	}
	if err := a.requireUpgrade("events"); err != nil {
		return nil, err
	}
	if event.GetId() == "" {
		event.Id = rand.Text() // the call may be passed on, and passed on again
	}
	switch {
	case request.GetDryRun() && (request.GetThreadId() != "" || len(request.GetFilter()) > 0):
		return nil, fault.New(fault.InvalidArgument, "a dry run takes no thread and no filter")
	case request.GetThreadId() != "":
		return a.sendToThread(ctx, request)
	case event.GetKey() == "":
		return nil, fault.New(fault.InvalidArgument, "an event needs a thread, or a key that threads wait for")
	}
	return a.sendByKey(ctx, request)
}

func (a *api) sendToThread(ctx context.Context, request *pb.SendEventRequest) (*pb.SendEventResponse, error) {
	here := func(o *owner.Owner) (*pb.SendEventResponse, error) {
		receipt, err := o.SendEvent(ctx, namespaceOf(request), request)
		if receipt == nil {
			return &pb.SendEventResponse{}, err
		}
		return &pb.SendEventResponse{Receipts: []*pb.EventReceipt{receipt}}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.SendEvent, here)
}

// sendByKey may fail after some threads have got the event. A repeat with the same id reaches the others.
func (a *api) sendByKey(ctx context.Context, request *pb.SendEventRequest) (*pb.SendEventResponse, error) {
	event := request.GetEvent()
	all := &pb.SendEventResponse{}
	var mu sync.Mutex
	send := func(threadID string) error {
		sent, err := a.sendToThread(ctx, &pb.SendEventRequest{
			Namespace:     request.GetNamespace(),
			ThreadId:      threadID,
			Event:         event,
			Filter:        request.GetFilter(),
			OnlyIfAwaited: true,
		})
		if fault.Is(err, fault.NotFound) {
			return nil // it has been deleted, or is not the caller's
		}
		mu.Lock()
		defer mu.Unlock()
		all.Receipts = append(all.Receipts, sent.GetReceipts()...)
		return err
	}

	query := records.Query{
		Shard: records.NamespaceShard(namespaceOf(request)),
		Table: records.AwaitedTable,
		Span:  records.AwaitedSpan(event.GetName(), event.GetKey()),
		Limit: waitersPage,
	}
	for {
		entries, more, err := a.db.Merged(ctx, query)
		waiters, err := records.All[recordpb.Link](entries, err)
		if err != nil {
			return nil, err
		}
		var group errgroup.Group
		group.SetLimit(sendsAtOnce)
		for _, waiter := range waiters {
			if request.GetDryRun() {
				all.Receipts = append(all.Receipts, &pb.EventReceipt{ThreadId: waiter.GetTo(), Awaited: true})
			} else {
				group.Go(func() error { return send(waiter.GetTo()) })
			}
		}
		err = group.Wait()
		if err != nil || !more {
			byThread := func(x, y *pb.EventReceipt) int { return strings.Compare(x.GetThreadId(), y.GetThreadId()) }
			slices.SortFunc(all.GetReceipts(), byThread)
			return all, err
		}
		query = query.Past(entries)
	}
}
