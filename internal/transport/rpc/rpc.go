// Package rpc holds the gRPC settings that both ends of every connection must agree on.
package rpc

import (
	"context"
	"math"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
)

const (
	// DefaultAddress is where a coordinator listens unless told otherwise.
	DefaultAddress = "127.0.0.1:7420"
	// MaxMessage is the most that gRPC can carry.
	MaxMessage = math.MaxInt32

	// streamBuffer is HTTP/2's flow-control limit for one stream. A fixed one turns off gRPC's bandwidth
	// probing, which costs a ping for most messages.
	streamBuffer = 4 << 20

	// A server pings a connection that has been quiet for pingAfter, and closes it if no answer comes.
	pingAfter        = 5 * time.Second
	answerPingWithin = 15 * time.Second
)

// Server is a gRPC server with health checks and reflection. It starts as not serving.
type Server struct {
	*grpc.Server
	health *health.Server
	// watchesPeers is set by the option WatchPeers.
	watchesPeers bool
}

// NewServer returns a server that accepts messages of up to maxReceive bytes.
func NewServer(maxReceive int, extra ...grpc.ServerOption) *Server {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxReceive),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.InitialWindowSize(streamBuffer),
		grpc.InitialConnWindowSize(4 * streamBuffer),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: answerPingWithin}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{
			MinTime:             5 * time.Second,
			PermitWithoutStream: true,
		}),
	}
	s := &Server{Server: grpc.NewServer(append(options, extra...)...), health: health.NewServer()}
	s.watchesPeers = slices.ContainsFunc(extra, isWatchPeers)
	healthpb.RegisterHealthServer(s, s.health)
	reflection.Register(s)
	s.SetReady(false)
	return s
}

// RenewConnections asks each client to connect again once its connection has about this age, and so to find the
// servers that have been added since. Calls and streams under way go on for as long as they like. gRPC sends no more
// pings on the old connection, so the option cannot be combined with [WatchPeers].
func RenewConnections(age time.Duration) grpc.ServerOption {
	return grpc.KeepaliveParams(keepalive.ServerParameters{
		Time: pingAfter, Timeout: answerPingWithin, MaxConnectionAge: age,
	})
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
		dial := func(ctx context.Context, _ string) (net.Conn, error) { return dialInProcess(ctx, target) }
		extra = append(extra, grpc.WithContextDialer(dial))
	}
	return grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithInitialWindowSize(streamBuffer),
		grpc.WithInitialConnWindowSize(4 * streamBuffer),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage), grpc.ForceCodecV2(newCodec())),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay:  50 * time.Millisecond,
				Multiplier: 1.6,
				Jitter:     0.2,
				MaxDelay:   500 * time.Millisecond,
			},
			MinConnectTimeout: 5 * time.Second,
		}),
	}, extra...)...)
}
