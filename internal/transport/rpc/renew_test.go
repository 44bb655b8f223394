package rpc_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

func TestCallsMoveToANewServerAndStreamsGoOn(t *testing.T) {
	const age = 100 * time.Millisecond
	start := func() (*rpc.Server, string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := rpc.NewServer(rpc.BatchBytes, rpc.RenewConnections(age))
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return server, listener.Addr().String()
	}
	old, oldAddress := start()
	added, addedAddress := start()
	// Only the added server says that it is serving, which tells the two apart.
	added.SetReady(true)
	// Like a Kubernetes Service, the dialer picks a server for each connection.
	var picked atomic.Pointer[string]
	picked.Store(&oldAddress)
	conn, err := rpc.Dial(oldAddress, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", *picked.Load())
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	health := healthpb.NewHealthClient(conn)
	stream, err := health.Watch(t.Context(), &healthpb.HealthCheckRequest{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stream.Recv(); err != nil {
		t.Fatal(err)
	}

	picked.Store(&addedAddress)
	testenv.Eventually(t, func(ctx context.Context) error {
		answer, err := health.Check(ctx, &healthpb.HealthCheckRequest{})
		if err == nil && answer.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			return errors.New("calls still go to the old server")
		}
		return err
	})
	time.Sleep(10 * age)
	old.SetReady(true)
	if news, err := stream.Recv(); news.GetStatus() != healthpb.HealthCheckResponse_SERVING {
		t.Errorf("the stream to the old server gave %v, %v", news, err)
	}
}
