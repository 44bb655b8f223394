package owner_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// heldFences answers no read of a fence until it is opened, so that requests pile up for one cycle.
type heldFences struct {
	kv.Store
	open chan struct{}
}

func (s heldFences) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	if len(ops) > 0 && string(ops[0].GetRead().GetStart()) == records.FenceKey {
		<-s.open
	}
	return s.Store.Do(ctx, ops...)
}

func TestOneOfSeveralCreationsInACycleSucceeds(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		store := heldFences{kvtest.NewMemory(), make(chan struct{})}
		o := startOwner(t, store, "only")
		outcomes := make(chan error)
		send := func(request *pb.PutThreadRequest) {
			go func() {
				_, err := o.PutThread(t.Context(), "default", request)
				outcomes <- err
			}()
			synctest.Wait()
		}
		// This one takes the first cycle, and fails for lack of the thread.
		send(&pb.PutThreadRequest{ThreadId: "t", Filter: []byte("{}")})
		for range 3 {
			send(&pb.PutThreadRequest{ThreadId: "t", CreateOnly: true})
		}
		close(store.open)
		codes := map[pb.ErrorCode]int{}
		for range 4 {
			codes[fault.Of(<-outcomes).GetCode()]++
		}
		want := map[pb.ErrorCode]int{pb.ErrorCode_ERROR_CODE_UNSPECIFIED: 1, fault.NotFound: 1, fault.AlreadyExists: 2}
		if fmt.Sprint(codes) != fmt.Sprint(want) {
			t.Errorf("got %v, want %v", codes, want)
		}
	})
}
