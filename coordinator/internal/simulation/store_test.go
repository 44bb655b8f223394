package simulation

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// storeLink is one coordinator's connection to the store.
type storeLink struct {
	kv.Store
	w *world
	c *coordinator
}

func (l storeLink) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	outcomes := make([]*pb.Outcome, len(ops))
	arrived := l.travel(ctx)
	reached := arrived && l.c.storeless.left() == 0 && l.w.storeDown.left() == 0
	for i, op := range ops {
		switch {
		case !reached || !l.c.alive() || l.w.unreachable != nil && l.w.unreachable(op):
			outcomes[i] = kv.Unavailable("the store cannot be reached")
		case op.GetCommit() != nil:
			outcomes[i] = l.commit(ctx, proto.CloneOf(op))
		default:
			outcomes[i] = l.Store.Do(ctx, op)[0]
		}
	}
	// What was read may be out of date by the time it arrives.
	answered := l.travel(ctx)
	if !answered {
		for i := range outcomes {
			outcomes[i] = kv.Unavailable("the store's reply did not come in time")
		}
	}
	return outcomes
}

// travel takes the time of one hop, and longer while the coordinator is frozen. It reports false if ctx ended first.
func (l storeLink) travel(ctx context.Context) bool {
	if !rpc.Sleep(ctx, l.w.hop()) {
		return false
	}
	return awaitEndOf(ctx, &l.c.frozen)
}

func (l storeLink) commit(ctx context.Context, op *pb.Operation) *pb.Outcome {
	w := l.w
	broken := kv.Unavailable("the connection to the store broke")
	if w.aroundWrite != nil && writesThread(op) {
		w.aroundWrite(l.c, beforeWrite)
		if !l.c.alive() {
			return broken
		}
		defer w.aroundWrite(l.c, afterWrite)
	}
	switch w.roll(&w.noise.commits, overtaken) {
	case lost:
		return broken
	case unanswered:
		l.apply(op)
		return broken
	case overtaken:
		w.after(w.upTo(2*leaseTime), func() { l.apply(op) })
		return broken
	case repeated:
		w.after(w.upTo(2*leaseTime), func() { l.apply(op) })
	case delayed:
		rpc.Sleep(ctx, w.upTo(500*time.Millisecond))
	}
	return l.apply(op)
}

func writesThread(op *pb.Operation) bool {
	guard := op.GetCommit().GetGuard()
	return string(guard.GetKey()) == records.FenceKey && strings.HasPrefix(guard.GetTable(), records.Address{}.Table())
}

func (l storeLink) apply(op *pb.Operation) *pb.Outcome {
	outcome := l.Store.Do(context.Background(), op)[0]
	if writesThread(op) && outcome.GetError() == nil && !outcome.GetRefused() {
		l.w.ledger.stored(op.GetCommit())
	}
	return outcome
}
