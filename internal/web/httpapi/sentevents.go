package httpapi

import (
	"cmp"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// sentEvent's data reaches its node as the plain JSON that it is.
type sentEvent struct {
	Name string `json:"name" jsonschema:"required"`
	Key  string `json:"key"`
	ID   string `json:"id"`
	Data raw    `json:"data"`
}

func (sentEvent) isStrict() {}

type receipt struct {
	ThreadID string `json:"thread_id"`
	Awaited  bool   `json:"awaited"`
	Repeat   bool   `json:"repeat"`
}

func sendsEvent(c *call, _ *sentEvent) error {
	return c.authorize(c.threadOperation("update", fields{"metadata": fields{}}))
}

func (c *call) eventRequest(body *sentEvent) *pb.SendEventRequest {
	id := cmp.Or(body.ID, c.keyFor("event"))
	event := &pb.SentEvent{Name: body.Name, Key: body.Key, Id: id, Data: jsontext.MendSurrogates(body.Data)}
	return &pb.SendEventRequest{Namespace: c.namespace, ThreadId: c.threadID(), Event: event}
}

func (c *call) deliver(request *pb.SendEventRequest) ([]receipt, error) {
	sent, err := c.Coordinator.SendEvent(c.ctx, request)
	receipts := []receipt{}
	for _, r := range sent.GetReceipts() {
		receipts = append(receipts, receipt{r.GetThreadId(), r.GetAwaited(), r.GetRepeat()})
	}
	return receipts, err
}

// mustExist is the filter of a write that must not create its thread.
func (c *call) mustExist() []byte {
	if filter := c.visibleThreads.Text(); len(filter) > 0 {
		return filter
	}
	return []byte("{}")
}

func (c *call) sendEvent(body *sentEvent) ([]receipt, error) {
	request := c.eventRequest(body)
	request.Filter = c.mustExist()
	return c.deliver(request)
}

// sendEventByKey asks the project about each thread that waits, since its answer may depend on the thread's id.
func (c *call) sendEventByKey(body *sentEvent) ([]receipt, error) {
	request := c.eventRequest(body)
	if !c.guarded {
		return c.deliver(request)
	}
	waiting, err := c.Coordinator.SendEvent(c.ctx,
		&pb.SendEventRequest{Namespace: c.namespace, Event: request.GetEvent(), DryRun: true})
	if err != nil {
		return nil, err
	}
	all := []receipt{}
	for _, waiter := range waiting.GetReceipts() {
		one := c.about(waiter.GetThreadId(), "")
		var receipts []receipt
		err := sendsEvent(one, body)
		if err == nil {
			request.ThreadId = waiter.GetThreadId()
			request.Filter = one.mustExist()
			request.OnlyIfAwaited = true
			receipts, err = c.deliver(request)
			c.hold.Bind()
		}
		if err != nil && !isOutOfReach(err) {
			return nil, err
		}
		all = append(all, receipts...)
	}
	return all, nil
}
