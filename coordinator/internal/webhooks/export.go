package webhooks

import (
	"cmp"
	"context"
	"errors"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A backup has the namespace's secret, and the deliveries that no receiver has accepted yet.

// UndeliveredBody reads the body that goes into a backup with a delivery. It gives nothing if that has no place there.
func UndeliveredBody(ctx context.Context, db *records.DB, shard records.Shard, entry *pb.Entry) ([]*pb.Entry, error) {
	record, err := records.Decode[recordpb.Delivery](entry)
	if err != nil || record.GetInfo().GetStatus() == delivered {
		return nil, err
	}
	return db.Get(ctx, shard, records.DeliveryTable, records.DeliveryBodyKey(record.GetInfo().GetId()))
}

// DeliveryAddition is the commit that imports a delivery, unless its id is taken. It keeps that id, by which a receiver
// knows a repeat.
func DeliveryAddition(namespace string, shared *pb.SharedRecord) (records.Shard, *pb.Commit, error) {
	record, err := records.Decode[recordpb.Delivery](shared.GetRecord())
	body, badBody := records.First[recordpb.DeliveryBody](shared.GetAttached(), nil)
	id := record.GetInfo().GetId()
	address := records.DeliveryAddress(namespace, id)
	if err != nil || body == nil || !address.Valid() || record.GetTimerAt() <= 0 {
		return records.Shard{}, nil, cmp.Or(err, badBody, errors.New("it is no whole delivery"))
	}
	mutations := append(records.MoveTimer(records.DeliveryJob(namespace, id), 0, record.GetTimerAt()),
		records.Put(records.DeliveryTable, records.DeliveryBodyKey(id), shared.GetAttached()[0].GetValue()),
		records.Put(records.DeliveryTable, records.DeliveryListKey(id), nil))
	guard := records.Guard(records.DeliveryTable, records.DeliveryKey(id), nil, shared.GetRecord().GetValue())
	return address.Shard(), &pb.Commit{Guard: guard, Mutations: mutations}, nil
}

// SecretAddition is the commit that imports a secret into NamespaceShard, unless the namespace has one.
func SecretAddition(entry *pb.Entry) (*pb.Commit, error) {
	secrets, err := records.Decode[recordpb.WebhookSecrets](entry)
	guard := records.Guard(records.DeliveryTable, records.WebhookSecretKey, nil, entry.GetValue())
	return &pb.Commit{Guard: guard}, cmp.Or(err, checkSecret(secrets.GetCurrent()))
}
