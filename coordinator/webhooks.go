package coordinator

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) checkWebhook(ctx context.Context, namespace string, run *pb.RunRequest) error {
	if run.GetWebhook() == "" {
		return nil
	}
	return a.webhooks.Check(ctx, namespace, run.GetWebhook())
}

func (a *api) ListDeliveries(
	ctx context.Context,
	request *pb.ListDeliveriesRequest,
) (*pb.ListDeliveriesResponse, error) {
	return a.webhooks.List(ctx, namespaceOf(request), request)
}

func (a *api) ResendDelivery(
	ctx context.Context,
	request *pb.ResendDeliveryRequest,
) (*pb.ResendDeliveryResponse, error) {
	delivery, err := a.webhooks.Resend(ctx, namespaceOf(request), request.GetId())
	return &pb.ResendDeliveryResponse{Delivery: delivery}, err
}

func (a *api) GetWebhookSecret(
	ctx context.Context, request *pb.GetWebhookSecretRequest,
) (*pb.GetWebhookSecretResponse, error) {
	secret, err := a.webhooks.Secret(ctx, namespaceOf(request))
	return &pb.GetWebhookSecretResponse{Secret: secret}, err
}

func (a *api) SetWebhookSecret(
	ctx context.Context, request *pb.SetWebhookSecretRequest,
) (*pb.SetWebhookSecretResponse, error) {
	return &pb.SetWebhookSecretResponse{}, a.webhooks.SetSecret(ctx, namespaceOf(request), request.GetSecret())
}
