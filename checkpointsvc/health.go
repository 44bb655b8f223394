package checkpointsvc

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	probeTimeout      = 2 * time.Second
	probeIntervalUp   = time.Second
	probeIntervalDown = 250 * time.Millisecond
)

// watchStore keeps the server's health in step with the store, and logs each change.
func (s *Service) watchStore(ctx context.Context, server *rpc.Server) {
	defer s.up.Store(false)
	for first := true; ; first = false {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		err := s.store.Ping(probe)
		cancel()
		if ctx.Err() != nil {
			return
		}
		up := err == nil
		if first || up != s.up.Load() {
			if up {
				s.log.Info("store is reachable")
				s.logFindings(ctx)
			} else {
				s.log.Warn("waiting for the store", "error", err)
			}
			server.SetReady(up)
			s.up.Store(up)
		}
		interval := probeIntervalDown
		if up {
			interval = probeIntervalUp
		}
		if !rpc.Sleep(ctx, interval) {
			return
		}
	}
}

func (s *Service) logFindings(ctx context.Context) {
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	checks := s.store.Inspect(probe)
	if ctx.Err() != nil {
		return
	}
	for _, check := range checks {
		if check.GetLevel() == pb.CheckLevel_CHECK_LEVEL_FAILED {
			s.log.Error("store check failed", "check", check.GetName(), "detail", check.GetDetail())
		} else if check.GetLevel() == pb.CheckLevel_CHECK_LEVEL_WARNING {
			s.log.Warn("store check warns", "check", check.GetName(), "detail", check.GetDetail())
		}
	}
}
