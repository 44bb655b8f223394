package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// position is how far a reader has come in a run's events.
type position struct {
	// after is the id of the last event that it has seen.
	after uint64
	// sawRun is set once it has had the event of kind RUN, with which every stream opens.
	sawRun bool
}

type receiver[Response any] interface{ Recv() (Response, error) }

// follow yields a run's events. Whenever the stream breaks, it opens another where that one ended.
func follow[Response interface{ GetEvents() []*pb.Event }](
	ctx context.Context,
	c *Client,
	from position,
	open func(context.Context, position, grpc.CallOption) (receiver[Response], error),
) iter.Seq2[*pb.Event, error] {
	return func(yield func(*pb.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		at := from
		// relay returns nil when the run has ended, or the caller has left its loop.
		relay := func(option grpc.CallOption) error {
			stream, err := open(ctx, at, option)
			for err == nil {
				var response Response
				response, err = stream.Recv()
				for _, event := range response.GetEvents() {
					if event.GetKind() == pb.EventKind_EVENT_KIND_RUN && at.sawRun {
						continue
					}
					at.after = max(at.after, event.GetId())
					at.sawRun = true
					if event.GetKind() == pb.EventKind_EVENT_KIND_END {
						yield(event, toError(event.GetRun().GetError()))
						return nil
					}
					if !yield(event, nil) {
						return nil
					}
				}
			}
			if errors.Is(err, io.EOF) {
				return fault.New(fault.Unavailable, "the stream ended before its run")
			}
			return err
		}
		if err := c.persist(ctx, relay); err != nil {
			yield(nil, err)
		}
	}
}
