package gateway_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const maxBytes = 64 << 10

// mesh is driven over bare gRPC, as a worker in another language would.
type mesh struct {
	t    *testing.T
	ctx  context.Context
	conn *grpc.ClientConn
	api  pb.CoordinatorServiceClient
}

func start(t *testing.T) *mesh {
	t.Helper()
	t.Parallel()
	running := stepmeshtest.StartWith(t, stepmeshtest.Config{
		Coordinator: coordinator.Config{Grace: 1500 * time.Millisecond, MaxBytes: maxBytes},
	})
	conn, err := rpc.Dial(running.Address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &mesh{t, ctx, conn, pb.NewCoordinatorServiceClient(conn)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// chain is a graph of nodes in a row, which append to "log".
func chain(nodes ...string) *pb.GraphSpec {
	s := &pb.GraphSpec{
		Name:     "chain",
		Channels: []*pb.ChannelSpec{{Name: "log", Reducer: pb.Reducer_REDUCER_APPEND}},
		Nodes:    []*pb.NodeSpec{{Name: "__start__", Hidden: true}},
	}
	for i, name := range nodes {
		s.Nodes[i].Edges = []string{name}
		s.Nodes = append(s.Nodes, &pb.NodeSpec{Name: name})
	}
	return s
}

// run starts the chain, and returns a function that waits for its end.
func (m *mesh) run(thread, input string) func() *pb.JoinRunResponse {
	m.t.Helper()
	started, err := m.api.StartRun(m.ctx, &pb.StartRunRequest{
		Run: &pb.RunRequest{Graph: "chain", ThreadId: thread, Input: []byte(input)},
	})
	must(m.t, err)
	return func() *pb.JoinRunResponse {
		m.t.Helper()
		ended, err := m.api.JoinRun(m.ctx, &pb.JoinRunRequest{ThreadId: thread, RunId: started.GetRun().GetId()})
		must(m.t, err)
		return ended
	}
}

type link struct {
	t       *testing.T
	wire    grpc.BidiStreamingClient[pb.ServeRequest, pb.ServeResponse]
	hangUp  context.CancelFunc
	pending []*pb.FromGateway
}

func (m *mesh) dial(offer *pb.Offer, more ...*pb.ToGateway) *link {
	m.t.Helper()
	ctx, cancel := context.WithCancel(m.ctx)
	wire, err := pb.NewGatewayServiceClient(m.conn).Serve(ctx)
	must(m.t, err)
	l := &link{t: m.t, wire: wire, hangUp: cancel}
	l.send(append([]*pb.ToGateway{{Kind: &pb.ToGateway_Offer{Offer: offer}}}, more...)...)
	return l
}

func (m *mesh) connect(offer *pb.Offer, more ...*pb.ToGateway) *link {
	m.t.Helper()
	l := m.dial(offer, more...)
	await(l, (*pb.FromGateway).GetAccepted)
	return l
}

func (l *link) send(messages ...*pb.ToGateway) {
	l.t.Helper()
	must(l.t, l.wire.Send(&pb.ServeRequest{Messages: messages}))
}

// await skips messages until one of a kind comes.
func await[M any](l *link, kind func(*pb.FromGateway) *M) (*M, uint64) {
	l.t.Helper()
	for {
		for len(l.pending) > 0 {
			message := l.pending[0]
			l.pending = l.pending[1:]
			if kind(message) != nil {
				return kind(message), message.GetHandle()
			}
		}
		response, err := l.wire.Recv()
		must(l.t, err)
		l.pending = response.GetMessages()
	}
}

func (l *link) task() (*pb.Task, uint64) {
	l.t.Helper()
	return await(l, (*pb.FromGateway).GetTask)
}

func (l *link) end() error {
	for {
		if _, err := l.wire.Recv(); err != nil {
			return err
		}
	}
}

func logged(handle uint64, entry string) *pb.ToGateway {
	return result(handle, &pb.TaskResult{
		Kind: &pb.TaskResult_Update{
			Update: &pb.Update{Writes: []*pb.Write{{Channel: "log", Value: fmt.Appendf(nil, "[%q]", entry)}}},
		},
	})
}

func result(handle uint64, r *pb.TaskResult) *pb.ToGateway {
	return &pb.ToGateway{Handle: handle, Kind: &pb.ToGateway_Result{Result: r}}
}

func emit(handle, sequence uint64, data string) *pb.ToGateway {
	return &pb.ToGateway{
		Handle: handle,
		Kind: &pb.ToGateway_Emit{
			Emit: &pb.Emit{Sequence: sequence, Mode: pb.StreamMode_STREAM_MODE_CUSTOM, Data: []byte(data)},
		},
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}
