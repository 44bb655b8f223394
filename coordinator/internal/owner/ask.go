package owner

import (
	"context"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// target is the thread that a request is for.
type target struct {
	address records.Address
	// urgent is thread.Request.Urgent.
	urgent bool
}

func to(address records.Address) target { return target{address: address} }

func urgentlyTo(address records.Address) target { return target{address: address, urgent: true} }

// ask has a thread do work in one of its cycles, and returns the work's reply once that cycle is committed. The error
// is a *thread.Moved if another coordinator owns the thread.
func ask[T any](ctx context.Context, threads *table, to target, work thread.Work[T]) (T, error) {
	for {
		reply := askOnce(ctx, threads, to, work)
		if !reply.Again() {
			return reply.Value, reply.Err
		}
	}
}

func askOnce[T any](ctx context.Context, threads *table, to target, work thread.Work[T]) thread.Reply[T] {
	request := thread.NewRequest(work)
	request.Urgent = to.urgent
	defer request.Withdraw()

	threads.mu.Lock()
	found := threads.findOrStart(to.address)
	if found != nil {
		request.SendTo(found)
	}
	threads.mu.Unlock()
	if found == nil {
		return thread.Reply[T]{Err: fault.Leaving()}
	}

	select {
	case <-ctx.Done():
		return thread.Reply[T]{Err: context.Cause(ctx)}
	case <-*threads.sendOff.Load():
		return thread.Reply[T]{Err: fleet.ErrIsolated}
	case reply := <-request.Reply():
		return reply
	}
}

// get is ask for work that is done at once.
func get[T any](ctx context.Context, threads *table, to target, work func(*thread.State) (T, error)) (T, error) {
	return ask(ctx, threads, to, func(s *thread.State, reply func(T, error)) { reply(work(s)) })
}

// do is get for work that has no result.
func do(ctx context.Context, threads *table, to target, work func(*thread.State) error) error {
	_, err := get(ctx, threads, to, func(s *thread.State) (struct{}, error) { return struct{}{}, work(s) })
	return err
}
