package remotekv_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/kv/remotekv"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// These tests run on a fake clock, against replicas that answer only when the test says so.

type replica struct {
	pb.UnimplementedCheckpointServiceServer
	name     string
	requests chan<- request
}

type request struct {
	*pb.ExchangeRequest
	replica string
	reply   chan []*pb.Outcome
}

// answer gives each operation the same outcome.
func (r request) answer(outcome *pb.Outcome) {
	var outcomes []*pb.Outcome
	for range r.GetOperations() {
		outcomes = append(outcomes, outcome)
	}
	r.reply <- outcomes
}

func (r *replica) Exchange(stream pb.CheckpointService_ExchangeServer) error {
	for {
		received, err := stream.Recv()
		if err != nil {
			return err
		}
		reply := make(chan []*pb.Outcome, 1)
		r.requests <- request{received, r.name, reply}
		select {
		case outcomes := <-reply:
			if err := stream.Send(&pb.ExchangeResponse{Outcomes: outcomes}); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

// namedConn tells replicas apart, as their addresses would.
type namedConn struct {
	net.Conn
	name string
}

func (c namedConn) RemoteAddr() net.Addr { return &net.UnixAddr{Name: c.name} }

func scripted(t *testing.T) (kvtest.Sandbox, <-chan request) {
	t.Helper()
	requests := make(chan request, 100)
	listeners := map[string]*bufconn.Listener{}
	for _, name := range []string{"a", "b"} {
		listener := bufconn.Listen(1 << 20)
		server := rpc.NewServer(rpc.MaxMessage)
		listeners[name] = listener
		pb.RegisterCheckpointServiceServer(server, &replica{name: name, requests: requests})
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
	}
	store, err := remotekv.Dial(
		"a,b",
		grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, name string) (net.Conn, error) {
			conn, err := listeners[name].DialContext(ctx)
			return namedConn{conn, name}, err
		}),
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return kvtest.NewSandbox(t, store), requests
}

// start runs a call until it blocks.
func start(ctx context.Context, s kvtest.Sandbox, ops ...*pb.Operation) <-chan []*pb.Outcome {
	result := make(chan []*pb.Outcome, 1)
	go func() { result <- s.Store.Do(ctx, ops...) }()
	synctest.Wait()
	return result
}

// occupy starts commits until one has to queue, and returns the requests that were sent.
func occupy(s kvtest.Sandbox, requests <-chan request) (held []request) {
	for {
		start(s.TB.Context(), s, s.Commit(nil, kvtest.Drop("filler")))
		if len(requests) == 0 {
			return held
		}
		held = append(held, <-requests)
	}
}

func wantNow(t *testing.T, result <-chan []*pb.Outcome, code pb.ErrorCode) {
	t.Helper()
	synctest.Wait()
	select {
	case outcomes := <-result:
		for _, outcome := range outcomes {
			if outcome == nil || outcome.GetError().GetCode() != code {
				t.Fatalf("got {%v}, want %v", outcome, code)
			}
		}
	default:
		t.Fatal("the call has not returned")
	}
}

const success = pb.ErrorCode_ERROR_CODE_UNSPECIFIED

func TestWaitingCallsShareARequestAndGetTheirOwnOutcomes(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, requests := scripted(t)
		held := occupy(s, requests)
		var results []<-chan []*pb.Outcome
		for i := range 50 {
			results = append(results, start(t.Context(), s, s.Commit(nil, kvtest.Drop(fmt.Sprint(i)))))
		}
		held[0].answer(&pb.Outcome{})
		batch := <-requests
		if got := len(batch.GetOperations()); got != 51 {
			t.Fatalf("the request has %d operations", got)
		}
		var outcomes []*pb.Outcome
		for _, op := range batch.GetOperations() {
			outcomes = append(outcomes, kv.Unavailable("%s", op.GetCommit().GetMutations()[0].GetTable()))
		}
		batch.reply <- outcomes
		for i, result := range results {
			if got := (<-result)[0].GetError().GetMessage(); got != fmt.Sprint(i) {
				t.Errorf("call %d got the outcome of %s", i, got)
			}
		}
	})
}

func TestRequestsAreBoundedInSize(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, requests := scripted(t)
		var ops []*pb.Operation
		for _, tenths := range []int{3, 3, 3, 3, 25, 3} {
			ops = append(ops, s.Commit(nil, kvtest.Put("t", "k", strings.Repeat("v", rpc.BatchBytes/10*tenths))))
		}
		result := start(t.Context(), s, ops...)
		for _, want := range []int{3, 1, 1, 1} {
			r := <-requests
			if len(r.GetOperations()) != want {
				t.Fatalf("a request of %d bytes has %d operations, want %d", proto.Size(r), len(r.GetOperations()),
					want)
			}
			r.answer(&pb.Outcome{})
		}
		wantNow(t, result, success)
	})
}

func TestReadsDoNotHoldUpCommits(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, requests := scripted(t)
		for range 20 {
			start(t.Context(), s, s.Read("t", "", "", 1))
		}
		for len(requests) > 0 {
			<-requests
		}
		result := start(t.Context(), s, s.Commit(nil))
		(<-requests).answer(&pb.Outcome{})
		wantNow(t, result, success)
	})
}

func TestFailedStreamMovesToAnotherReplica(t *testing.T) {
	for name, fail := range map[string]func(request){
		"hung":                func(request) { time.Sleep(3100 * time.Millisecond) },
		"short reply":         func(r request) { r.reply <- nil },
		"without its backend": func(r request) { r.answer(kv.Unavailable("no Redis")) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble.Test(t, func(t *testing.T) {
				s, requests := scripted(t)
				var previous string
				for range 4 {
					result := start(t.Context(), s, s.Commit(nil))
					r := <-requests
					if r.replica == previous {
						t.Fatalf("the stream went back to %s", r.replica)
					}
					previous = r.replica
					fail(r)
					wantNow(t, result, fault.Unavailable)
					// Another call takes the balancer's next turn.
					s.Store.Inspect(t.Context())
				}
			})
		})
	}
}

func TestLargeRequestGetsMoreTime(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, requests := scripted(t)
		result := start(t.Context(), s, s.Commit(nil, kvtest.Put("t", "k", strings.Repeat("v", 8<<20))))
		time.Sleep(4 * time.Second)
		(<-requests).answer(&pb.Outcome{})
		wantNow(t, result, success)
	})
}

func TestCancelledCallReturnsAtOnceAndHarmsNoOther(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, requests := scripted(t)
		cancellable := func(table string) (cancelAndCheck func()) {
			ctx, cancel := context.WithCancel(t.Context())
			result := start(ctx, s, s.Commit(nil, kvtest.Drop(table)))
			return func() {
				cancel()
				wantNow(t, result, fault.Unavailable)
			}
		}
		alone := cancellable("alone")
		<-requests
		occupy(s, requests)
		queued := cancellable("queued")
		batched := cancellable("batched")
		bystander := start(t.Context(), s, s.Commit(nil))

		queued()
		alone()
		batch := <-requests
		if text := batch.String(); strings.Contains(text, "queued") || !strings.Contains(text, "batched") {
			t.Fatalf("got request {%s}", text)
		}
		batched()
		batch.answer(&pb.Outcome{})
		wantNow(t, bystander, success)
	})
}

func TestCloseFailsEveryCall(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, _ := scripted(t)
		var failed atomic.Int64
		for range 10 {
			go func() {
				for _, outcome := range s.Store.Do(t.Context(), s.Commit(nil), s.Read("t", "", "", 1)) {
					if outcome.GetError().GetCode() == fault.Unavailable {
						failed.Add(1)
					}
				}
			}()
		}
		synctest.Wait()
		before := time.Now()
		if err := s.Store.Close(); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if failed.Load() != 20 || time.Since(before) != 0 {
			t.Fatalf("%d operations failed in %v", failed.Load(), time.Since(before))
		}
		s.WantCode(fault.Unavailable, s.Commit(nil))
	})
}

func TestACommitDoesNotWaitLongBehindAHungRequest(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, requests := scripted(t)
		occupy(s, requests)
		for range 3 {
			result := start(t.Context(), s, s.Commit(nil, kvtest.Drop("next")))
			time.Sleep(50 * time.Millisecond)
			if len(requests) == 0 {
				t.Fatal("it has not been sent")
			}
			(<-requests).answer(&pb.Outcome{})
			wantNow(t, result, success)
		}
	})
}
