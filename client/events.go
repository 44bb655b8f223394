package client

import (
	"cmp"
	"context"
	"crypto/rand"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Event is for a node that waits with graph.WaitForEvent. It needs a Thread, a Key or both.
type Event struct {
	Name string
	// Thread keeps the event until a node takes it, and is created if need be. Without one, the event goes
	// to each thread that waits for Name and Key now, and is not kept for others.
	Thread string
	Key    string
	// ID makes a repeat harmless: a thread takes only the first event with a Name and an ID.
	ID string
	// Data is what the wait returns.
	Data any
}

// SendEvent returns once the event is stored, with a receipt from each thread that has got it.
func (c *Client) SendEvent(ctx context.Context, event Event) ([]*pb.EventReceipt, error) {
	var e encoder
	sent := &pb.SentEvent{
		Name: event.Name,
		Key:  event.Key,
		Id:   cmp.Or(event.ID, rand.Text()),
		Data: e.value("the event's data", event.Data),
	}
	if e.err != nil {
		return nil, e.err
	}
	request := &pb.SendEventRequest{Namespace: c.config.Namespace, ThreadId: event.Thread, Event: sent}
	response, err := call(ctx, c, c.api.SendEvent, request)
	return response.GetReceipts(), err
}
