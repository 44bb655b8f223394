// Package webhooks calls the webhooks of runs that have ended or paused.
//
// A run's last commit stores a delivery, with a timer. Each try first moves that timer past its own end, so that any
// coordinator tries again if this one dies. A receiver thus gets a delivery at least once, always under the same id.
package webhooks

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	pending   = pb.DeliveryStatus_DELIVERY_STATUS_PENDING
	delivered = pb.DeliveryStatus_DELIVERY_STATUS_DELIVERED
	failed    = pb.DeliveryStatus_DELIVERY_STATUS_FAILED
)

// Sender keeps deliveries, and makes their tries. It is safe for concurrent use.
type Sender struct {
	DB    *records.DB
	Hooks *hooks.Hub
	Guard *Guard
	Log   *slog.Logger

	// ctx ends the tries that are under way.
	ctx     context.Context
	client  *http.Client
	room    room
	running sync.WaitGroup
}

// Open makes the sender ready. It works until ctx ends.
func (s *Sender) Open(ctx context.Context) {
	s.ctx = ctx
	s.client = &http.Client{
		// It has no proxy, which would dial past the guard.
		Transport: &http.Transport{
			DialContext:            s.Guard.dialContext,
			ForceAttemptHTTP2:      true,
			DisableCompression:     true,
			MaxIdleConns:           mostTries,
			MaxIdleConnsPerHost:    mostTriesPerOrigin,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Close waits for the tries that are under way. Call it once nothing calls Fire any more.
func (s *Sender) Close() {
	s.running.Wait()
	s.client.CloseIdleConnections()
}

// Check refuses a webhook that could never be called.
func (s *Sender) Check(ctx context.Context, namespace, webhook string) error {
	settings, err := s.Hooks.Projects.Of(ctx, namespace)
	if err != nil {
		return err
	}
	return s.Guard.Check(webhook, settings.GetWebhooks())
}

// stored is a delivery as it was read or written. Its record is nil if there is none.
type stored struct {
	address records.Address
	id      string
	encoded []byte
	record  *recordpb.Delivery
}

func (s *Sender) read(ctx context.Context, namespace, id string) (stored, error) {
	found := stored{address: records.DeliveryAddress(namespace, id), id: id}
	const longestID = 64
	if !found.address.Valid() || len(id) > longestID {
		return found, nil
	}
	read, err := s.DB.Get(ctx, found.address.Shard(), records.DeliveryTable, records.DeliveryKey(id))
	found.record, err = records.First[recordpb.Delivery](read, err)
	if found.record != nil {
		found.encoded = read[0].GetValue()
	}
	return found, err
}

// replace stores next, with its timer, if the delivery has not changed. A nil next deletes all of it.
func (s *Sender) replace(ctx context.Context, old stored, next *recordpb.Delivery) (stored, error) {
	written := stored{address: old.address, id: old.id, record: next}
	mutations := records.MoveTimer(
		records.DeliveryJob(old.address.Namespace, old.id), old.record.GetTimerAt(), next.GetTimerAt())
	if next != nil {
		written.encoded = records.Encode(next)
	} else {
		mutations = append(mutations,
			records.Delete(records.DeliveryTable, records.Key(records.DeliveryBodyKey(old.id))),
			records.Delete(records.DeliveryTable, records.Key(records.DeliveryListKey(old.id))))
	}
	guard := &pb.Guard{
		Table:  records.DeliveryTable,
		Key:    []byte(records.DeliveryKey(old.id)),
		Expect: old.encoded,
		Next:   written.encoded,
	}
	return written, s.DB.Commit(ctx, old.address.Shard(), &pb.Commit{Guard: guard, Mutations: mutations, Urgent: true})
}

// Resend has a delivery start its tries again.
func (s *Sender) Resend(ctx context.Context, namespace, id string) (*pb.Delivery, error) {
	for {
		old, err := s.read(ctx, namespace, id)
		if old.record == nil {
			return nil, cmp.Or[error](
				err,
				fault.New(fault.NotFound, "there is no delivery %.80q, or it has expired", id),
			)
		}
		next := proto.CloneOf(old.record)
		next.TimerAt = s.DB.Now().UnixNano()
		next.Info.Status = pending
		next.Info.Tries = 0
		next.Info.NextTryAt = records.Timestamp(next.GetTimerAt())
		_, err = s.replace(ctx, old, next)
		if !errors.Is(err, records.ErrRefused) {
			return shown(next), err
		}
	}
}

// List returns a page of deliveries, newest first.
func (s *Sender) List(
	ctx context.Context, namespace string, request *pb.ListDeliveriesRequest,
) (*pb.ListDeliveriesResponse, error) {
	found, more, err := s.page(ctx, namespace, request)
	response := &pb.ListDeliveriesResponse{}
	for _, record := range found {
		status := record.GetInfo().GetStatus()
		if cmp.Or(request.GetStatus(), status) == status {
			response.Deliveries = append(response.Deliveries, shown(record))
		}
		if more {
			response.NextPageToken = record.GetInfo().GetId()
		}
	}
	return response, err
}

func (s *Sender) page(
	ctx context.Context, namespace string, request *pb.ListDeliveriesRequest,
) (_ []*recordpb.Delivery, more bool, _ error) {
	last := request.GetPageToken()
	query := records.Query{Table: records.DeliveryTable, Limit: records.PageSize(request.GetLimit())}
	if request.GetThreadId() == "" {
		query.Shard = records.NamespaceShard(namespace)
		query.Span = records.AllDeliveries()
		query.Start = records.Key(records.DeliveryKey(last)).End
		entries, more, err := s.DB.Merged(ctx, query)
		found, err := records.All[recordpb.Delivery](entries, err)
		return found, more, err
	}

	address := records.AddressOf(namespace, request.GetThreadId())
	query.Shard = address.Shard()
	query.Span = address.DeliveryList()
	if last != "" {
		query.Start = max(query.Start, records.Key(records.DeliveryListKey(last)).End)
	}
	listed, more, err := s.DB.Page(ctx, query)
	if err != nil {
		return nil, false, err
	}
	var reads []records.Query
	for _, entry := range listed {
		query.Span = records.Key(records.DeliveryKey(address.ListedDelivery(entry)))
		reads = append(reads, query)
	}
	pages, err := s.DB.Read(ctx, reads...)
	var entries []*pb.Entry
	for _, page := range pages {
		entries = append(entries, page.GetEntries()...)
	}
	found, err := records.All[recordpb.Delivery](entries, err)
	return found, more, err
}

func shown(record *recordpb.Delivery) *pb.Delivery {
	info := proto.CloneOf(record.GetInfo())
	info.Origin = originOf(record.GetUrl())
	return info
}

func originOf(webhook string) string {
	parsed, err := url.Parse(webhook)
	if err != nil || parsed.Host == "" {
		return "/"
	}
	return parsed.Scheme + "://" + parsed.Host
}
