package rpc

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// BatchBytes is the size at which a stream stops adding to one message.
const BatchBytes = 1 << 20

// SendBatches sends messages in order, in as few batches of about BatchBytes as it can. A larger
// message goes alone. send is told the batch's size.
func SendBatches[M Generated](messages []M, send func(batch []M, size int) error) error {
	start := 0
	total := 0
	for i, message := range messages {
		size := message.SizeVT()
		if i > start && total+size > BatchBytes {
			if err := send(messages[start:i], total); err != nil {
				return err
			}
			start = i
			total = 0
		}
		total += size
	}
	if start == len(messages) {
		return nil
	}
	return send(messages[start:], total)
}

// Pump sends what is put in a box, until that fails, or ctx ends and what was there then has gone.
// A heartbeat, which beat wraps, warns of each large message.
func Pump[M Generated](
	ctx context.Context, box *mailbox.Box[M], beat func(*pb.Heartbeat) M, send func([]M) error,
) error {
	warnAndSend := func(batch []M, size int) error {
		if size > BatchBytes {
			_ = send([]M{beat(&pb.Heartbeat{UpcomingBytes: uint64(size)})}) // if this fails, so does the next
		}
		return send(batch)
	}
	return box.Drain(ctx.Done(), func(messages []M) error { return SendBatches(messages, warnAndSend) })
}
