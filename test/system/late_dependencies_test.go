package system

import (
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestServicesWaitForRedisAndNATS(t *testing.T) {
	t.Parallel()
	const notReady = healthpb.HealthCheckResponse_NOT_SERVING
	redis := testenv.Redis(t)
	nats := testenv.NATS(t)
	redis.Kill()
	nats.Kill()
	m := newMesh(t, layout{redisURL: redis.URL, natsURL: nats.URL})
	m.launch()
	store := m.stores[0]
	coordinator := m.coordinators[0]
	worker := m.workers[0]
	// Every service starts as not ready, so that says something only once it has tried.
	m.awaitLog(coordinator, "waiting for the store")
	m.awaitLog(worker, "waiting for a coordinator")
	m.awaitHealth(notReady, store, coordinator, worker)

	m.must(redis.Restart())
	m.awaitReady(store)
	m.awaitLog(coordinator, "waiting for NATS")
	m.awaitHealth(notReady, coordinator, worker)

	m.must(nats.Restart())
	m.awaitReady(coordinator, worker)
	m.runChain("thread")
}
