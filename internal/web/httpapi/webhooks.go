package httpapi

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type delivery struct {
	DeliveryID  string     `json:"delivery_id"`
	ThreadID    string     `json:"thread_id"`
	RunID       string     `json:"run_id"`
	Origin      string     `json:"origin"`
	Status      string     `json:"status" jsonschema:"enum=pending,enum=delivered,enum=failed"`
	Tries       uint32     `json:"tries"`
	LastFailure *string    `json:"last_failure" jsonschema:"nullable"`
	CreatedAt   time.Time  `json:"created_at"`
	NextTryAt   *time.Time `json:"next_try_at" jsonschema:"nullable"`
}

func deliveryOf(d *pb.Delivery) delivery {
	return delivery{
		DeliveryID:  d.GetId(),
		ThreadID:    d.GetThreadId(),
		RunID:       d.GetRunId(),
		Origin:      d.GetOrigin(),
		Status:      strings.ToLower(strings.TrimPrefix(d.GetStatus().String(), "DELIVERY_STATUS_")),
		Tries:       d.GetTries(),
		LastFailure: orNull(d.GetLastFailure()),
		CreatedAt:   d.GetCreatedAt().AsTime(),
		NextTryAt:   timeOrNull(d.GetNextTryAt()),
	}
}

// deliveries leaves out, for an end user, those of an earlier thread with the same id, which may have been another's.
func (c *call) deliveries() iter.Seq2[delivery, error] {
	all := paging.All(func(token string) ([]*pb.Delivery, string, error) {
		page, err := c.Coordinator.ListDeliveries(
			c.ctx,
			&pb.ListDeliveriesRequest{
				Namespace: c.namespace,
				ThreadId:  c.threadID(),
				Limit:     maxLimit,
				PageToken: token,
			},
		)
		return page.GetDeliveries(), page.GetNextPageToken(), err
	})
	return convert(all, func(d *pb.Delivery) (delivery, bool, error) {
		return deliveryOf(d), !d.GetCreatedAt().AsTime().Before(c.checked.GetCreatedAt().AsTime()), nil
	})
}

func (c *call) listDeliveries(*none) ([]delivery, error) {
	limit, badLimit := c.queryNumber("limit")
	offset, badOffset := c.queryNumber("offset")
	if err := cmp.Or(badLimit, badOffset); err != nil {
		return nil, err
	}
	return take(c, pageRequest{Limit: limit, Offset: offset}, c.deliveries())
}

func resendsDelivery(c *call, _ *none) error {
	return c.authorizeThread(c.threadOperation("read", nil), c.threadOperation("update", fields{"metadata": fields{}}))
}

func (c *call) resendDelivery(*none) (delivery, error) {
	id := c.r.PathValue("delivery_id")
	for found, err := range c.deliveries() {
		if err != nil {
			return delivery{}, err
		}
		if found.DeliveryID == id {
			resent, err := c.Coordinator.ResendDelivery(
				c.ctx,
				&pb.ResendDeliveryRequest{Namespace: c.namespace, Id: id},
			)
			return deliveryOf(resent.GetDelivery()), err
		}
	}
	return delivery{}, fault.New(fault.NotFound, "the thread has no delivery %.80q, or it has expired", id)
}
