package owner

import (
	"context"

	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/coordinator/internal/transfer"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// PutThread creates a thread, or changes its metadata and retention.
func (o *Owner) PutThread(ctx context.Context, namespace string, request *pb.PutThreadRequest) (*pb.Thread, error) {
	if err := validate.Metadata(&request.Metadata); err != nil {
		return nil, err
	}
	if err := validate.Retention(request.GetRetention()); err != nil {
		return nil, err
	}
	address := records.AddressOf(namespace, request.GetThreadId())
	put := func(s *thread.State) (*pb.Thread, error) { return s.Put(request) }
	return get(ctx, o.threads, o.targetOfPut(ctx, address, request), put)
}

// UpdateState saves a checkpoint as if a node had made the request's writes.
func (o *Owner) UpdateState(
	ctx context.Context, namespace string, request *pb.UpdateStateRequest,
) (*pb.CheckpointRef, error) {
	if err := validate.Edit(request, o.options.Limits.MaxBytes); err != nil {
		return nil, err
	}
	address := records.AddressOf(namespace, request.GetThreadId())
	if err := o.threads.admit(address); err != nil {
		return nil, err
	}
	edit := func(s *thread.State, reply func(*pb.CheckpointRef, error)) {
		if err := s.MakeRoom(budget.Of(ctx), len(request.GetValues())); err != nil {
			reply(nil, err)
			return
		}
		s.Edit(ctx, request, reply)
	}
	var saved *pb.CheckpointRef
	err := withRoom(ctx, func() (err error) {
		saved, err = ask(ctx, o.threads, to(address), edit)
		return err
	})
	if ctx.Err() != nil {
		o.threads.wake(address) // so that it cancels the edit
	}
	return saved, err
}

// DeleteThread cancels a thread's runs and deletes all that it stored, if it exists.
func (o *Owner) DeleteThread(ctx context.Context, namespace string, request *pb.DeleteThreadRequest) error {
	address := records.AddressOf(namespace, request.GetThreadId())
	return do(ctx, o.threads, urgentlyTo(address), func(s *thread.State) error { return s.Delete(request) })
}

// SendEvent gives an event to one thread. The receipt is nil if the thread has no use for it.
func (o *Owner) SendEvent(
	ctx context.Context,
	namespace string,
	request *pb.SendEventRequest,
) (*pb.EventReceipt, error) {
	address := records.AddressOf(namespace, request.GetThreadId())
	if err := o.threads.admit(address); err != nil {
		return nil, err
	}
	take := func(s *thread.State) (*pb.EventReceipt, error) { return s.TakeSentEvent(request) }
	return get(ctx, o.threads, to(address), take)
}

// Install makes an imported or copied thread appear.
func (o *Owner) Install(ctx context.Context, staged transfer.Staged) (*pb.Thread, error) {
	install := func(s *thread.State) (*pb.Thread, error) { return s.Install(staged) }
	return get(ctx, o.threads, to(staged.Address), install)
}
