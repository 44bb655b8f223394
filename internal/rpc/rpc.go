// Package rpc holds the gRPC settings that both ends of every connection must agree on.
package rpc

import (
	"context"
	"math"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/proto"
)

const (
	// DefaultAddress is where a coordinator listens unless told otherwise.
	DefaultAddress = "127.0.0.1:7420"
	// MaxMessage is the most that gRPC can carry.
	MaxMessage = math.MaxInt32
	// BatchBytes is the size at which a stream stops adding to one message.
	BatchBytes = 1 << 20

	// A fixed window turns off gRPC's bandwidth probing, which costs a ping for most messages.
	window = 4 << 20
)

// Server is a gRPC server with health checks and reflection. It starts as not serving.
type Server struct {
	*grpc.Server
	health *health.Server
}

// NewServer returns a server that accepts messages of up to maxReceive bytes.
func NewServer(maxReceive int, extra ...grpc.ServerOption) *Server {
	s := &Server{health: health.NewServer(), Server: grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxReceive),
		grpc.InitialWindowSize(window),
		grpc.InitialConnWindowSize(4 * window),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 5 * time.Second, Timeout: 15 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}, extra...)...)}
	healthpb.RegisterHealthServer(s, s.health)
	reflection.Register(s)
	s.SetReady(false)
	return s
}

// SetReady sets what health checks answer.
func (s *Server) SetReady(ready bool) {
	state := healthpb.HealthCheckResponse_NOT_SERVING
	if ready {
		state = healthpb.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", state)
}

// Shutdown lets calls finish for up to patience, then cuts them off.
func (s *Server) Shutdown(patience time.Duration) {
	s.health.Shutdown()
	cutOff := time.AfterFunc(patience, s.Stop)
	defer cutOff.Stop()
	s.GracefulStop()
}

// Dial returns a lazy connection that spreads calls over the target's addresses.
func Dial(target string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	if InProcess(target) {
		extra = append(extra, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dialInProcess(ctx, target) }))
	}
	return grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithInitialWindowSize(window),
		grpc.WithInitialConnWindowSize(4 * window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage)),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}),
	}, extra...)...)
}

// SendBatches sends messages in order, in as few batches of about BatchBytes as it can. A larger
// message goes alone.
func SendBatches[M proto.Message](messages []M, send func([]M) error) error {
	for len(messages) > 0 {
		count := 1
		if len(messages) > 1 {
			for size := proto.Size(messages[0]); count < len(messages); count++ {
				if size += proto.Size(messages[count]); size > BatchBytes {
					break
				}
			}
		}
		if err := send(messages[:count]); err != nil {
			return err
		}
		messages = messages[count:]
	}
	return nil
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
