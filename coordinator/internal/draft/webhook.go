package draft

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// SaveDelivery has a webhook called once the writes are stored.
func (t *Thread) SaveDelivery(url string, body *recordpb.DeliveryBody) {
	now := timestamppb.New(t.table.Now)
	info := &pb.Delivery{
		Id:        t.table.DeliveryID(t.NewID()),
		ThreadId:  t.ID(),
		RunId:     body.GetRun().GetId(),
		Status:    pb.DeliveryStatus_DELIVERY_STATUS_PENDING,
		CreatedAt: now,
		NextTryAt: now,
	}
	record := &recordpb.Delivery{Info: info, Url: url, TimerAt: t.table.Now.UnixNano(), Bytes: uint64(proto.Size(body))}
	t.table.SaveDelivery(record, body)
}
