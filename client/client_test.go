package client_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// restarting holds each call for a time and then sends it off, until the last.
type restarting struct {
	pb.UnimplementedCoordinatorServiceServer
	refusal  error
	hold     time.Duration
	restarts atomic.Int32
}

func (r *restarting) JoinRun(context.Context, *pb.JoinRunRequest) (*pb.JoinRunResponse, error) {
	if r.restarts.Add(-1) < 0 {
		return &pb.JoinRunResponse{Output: []byte("1")}, nil
	}
	time.Sleep(r.hold)
	return nil, r.refusal
}

func TestPatienceIsForOneAbsence(t *testing.T) {
	const patience = 400 * time.Millisecond
	for name, c := range map[string]struct {
		refusal  error
		hold     time.Duration
		restarts int32
		want     pb.ErrorCode
	}{
		"restarts between long waits": {fault.Leaving(), patience + patience/4, 3, 0},
		"slow refusals": {
			fault.New(fault.Unavailable, "no store"),
			patience + patience/4,
			3,
			fault.Unavailable,
		},
		"one long absence": {fault.Leaving(), 0, 1000, fault.Unavailable},
	} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		coordinator := &restarting{refusal: c.refusal, hold: c.hold}
		coordinator.restarts.Store(c.restarts)
		pb.RegisterCoordinatorServiceServer(server, coordinator)
		go func() { _ = server.Serve(listener) }()
		mesh, err := client.New(client.Config{Address: listener.Addr().String(), Patience: patience})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.Join[int](t.Context(), mesh, "t", "r"); client.Code(err) != c.want {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		_ = mesh.Close()
		server.Stop()
	}
}
