package rpc

import (
	"context"
	"reflect"
	"testing"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestAPumpKeepsBatchesSmallAndWarnsOfALargeMessage(t *testing.T) {
	box := mailbox.New[*pb.Entry]()
	for i, size := range []int{1, BatchBytes / 2, BatchBytes / 2, 1, 2 * BatchBytes, 1} {
		box.Put(&pb.Entry{Key: []byte{'a' + byte(i)}, Value: make([]byte, size)})
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var batches []string
	warning := func(beat *pb.Heartbeat) *pb.Entry {
		if beat.GetUpcomingBytes() < 2*BatchBytes {
			t.Errorf("the warning is of %d bytes", beat.GetUpcomingBytes())
		}
		return &pb.Entry{Key: []byte("!")}
	}
	err := Pump(ctx, box, warning, func(batch []*pb.Entry) error {
		keys := ""
		for _, entry := range batch {
			keys += string(entry.GetKey())
		}
		batches = append(batches, keys)
		return nil
	})
	if want := []string{"ab", "cd", "!", "e", "f"}; err != nil || !reflect.DeepEqual(batches, want) {
		t.Errorf("got %q and %v, want %q", batches, err, want)
	}
}
