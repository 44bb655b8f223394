package client

import (
	"context"
	"iter"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// DeliveryQuery narrows what Deliveries yields. The zero value finds all.
type DeliveryQuery struct {
	Thread string
	Status pb.DeliveryStatus
}

// Deliveries yields the calls of runs' webhooks, newest first.
func (c *Client) Deliveries(ctx context.Context, query DeliveryQuery) iter.Seq2[*pb.Delivery, error] {
	return paging.All(func(token string) ([]*pb.Delivery, string, error) {
		response, err := call(ctx, c, c.api.ListDeliveries, &pb.ListDeliveriesRequest{
			Namespace: c.config.Namespace,
			ThreadId:  query.Thread,
			Status:    query.Status,
			Limit:     listPage,
			PageToken: token,
		})
		return response.GetDeliveries(), response.GetNextPageToken(), err
	})
}

// Resend has a delivery start its tries again, at once.
func (c *Client) Resend(ctx context.Context, delivery string) (*pb.Delivery, error) {
	request := &pb.ResendDeliveryRequest{Namespace: c.config.Namespace, Id: delivery}
	response, err := call(ctx, c, c.api.ResendDelivery, request)
	return response.GetDelivery(), err
}

// WebhookSecret gives the key that signs the namespace's webhooks, as Standard Webhooks' libraries take it.
func (c *Client) WebhookSecret(ctx context.Context) (string, error) {
	response, err := call(ctx, c, c.api.GetWebhookSecret, &pb.GetWebhookSecretRequest{Namespace: c.config.Namespace})
	return response.GetSecret(), err
}

// SetWebhookSecret replaces that key. For a day, webhooks are signed with the old one too.
func (c *Client) SetWebhookSecret(ctx context.Context, secret string) error {
	request := &pb.SetWebhookSecretRequest{Namespace: c.config.Namespace, Secret: secret}
	_, err := call(ctx, c, c.api.SetWebhookSecret, request)
	return err
}
