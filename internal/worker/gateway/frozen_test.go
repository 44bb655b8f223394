package gateway_test

import (
	"log/slog"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker/gateway"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func listen(t *testing.T, server *grpc.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// frozen stands for a coordinator that has stopped with its connections open.
func frozen(t *testing.T) string {
	return listen(t, grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		<-stream.Context().Done()
		return stream.Context().Err()
	})))
}

// through returns the mesh as it is seen through a new gateway, which has the given coordinators.
func (m *mesh) through(coordinators ...string) *mesh {
	return m.throughNew(gateway.Config{Address: strings.Join(coordinators, ",")})
}

func (m *mesh) throughNew(config gateway.Config) *mesh {
	config.Keys = &access.Keys{}
	config.Log = slog.New(slog.DiscardHandler)
	front, err := gateway.New(config)
	must(m.t, err)
	m.t.Cleanup(front.Close)
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	front.Register(server)
	conn, err := rpc.Dial(listen(m.t, server))
	must(m.t, err)
	m.t.Cleanup(func() { _ = conn.Close() })
	return &mesh{m.t, m.ctx, conn, m.api}
}

func TestATaskMovesToAGatewayThatHasFrozenCoordinators(t *testing.T) {
	m := start(t)
	other := m.through(frozen(t), m.conn.Target(), frozen(t))
	offer := hosting("a")
	offer.Reattaches = true
	offer.Tools = []*pb.ToolSpec{{Name: "clock"}}
	l := m.connect(offer)
	// Each move starts at another of the addresses.
	for _, thread := range []string{"first", "second", "third"} {
		ended := m.run(thread, `{}`)
		task, handle := l.task()
		l.hangUp()
		l = other.connect(offer,
			&pb.ToGateway{Handle: handle, Kind: &pb.ToGateway_Attach{Attach: &pb.Attach{Task: task.GetRef()}}},
			logged(handle, "once"))
		release, _ := await(l, (*pb.FromGateway).GetRelease)
		expect(t, "the reason", release.GetReason(), pb.ReleaseReason_RELEASE_REASON_ACCEPTED)
		expect(t, "the output", string(ended().GetOutput()), `{"log":["once"]}`)
	}
}
