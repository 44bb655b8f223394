package system

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	// testLimit ends a test that is stuck. It is far above what any needs.
	testLimit = 6 * time.Minute
	// The short times are for tests that wait for them to pass.
	shortLease = time.Second
	shortGrace = 2 * time.Second
)

var shortTimes = []string{"--lease", shortLease.String(), "--grace", shortGrace.String()}

// layout describes a mesh. The zero value is one of each service, on a new Redis and a new NATS.
type layout struct {
	redisURL, natsURL             string
	stores, coordinators, workers int
	storeFlags, coordinatorFlags  []string
	workerEnv                     []string
	emptyEnvironment              bool
}

type mesh struct {
	t      *testing.T
	ctx    context.Context
	ledger ledger
	layout layout
	// redis and nats are nil if the layout named its own.
	redis                         *testenv.RedisServer
	nats                          *testenv.NATSServer
	stores, coordinators, workers []*service
	client                        *client.Client
}

// service is a process that answers health checks at an address.
type service struct {
	*testenv.Process
	name, address string
}

// newMesh starts nothing.
func newMesh(t *testing.T, l layout) *mesh {
	ctx, cancel := context.WithTimeout(t.Context(), testLimit)
	t.Cleanup(cancel)
	return &mesh{t: t, ctx: ctx, ledger: ledger(t.TempDir()), layout: l}
}

// startMesh returns once every service is ready.
func startMesh(t *testing.T, l layout) *mesh {
	t.Helper()
	m := newMesh(t, l)
	if l.redisURL == "" {
		m.redis = testenv.Redis(t)
		m.layout.redisURL = m.redis.URL
	}
	if l.natsURL == "" {
		m.nats = testenv.NATS(t)
		m.layout.natsURL = m.nats.URL
	}
	m.launch()
	m.awaitReady(m.services()...)
	return m
}

func (m *mesh) launch() {
	l := m.layout
	for range cmp.Or(l.stores, 1) {
		m.addStore()
	}
	for range cmp.Or(l.coordinators, 1) {
		m.addCoordinator(m.stores...)
	}
	for range cmp.Or(l.workers, 1) {
		m.addWorker()
	}
	m.client = m.clientOf(m.coordinators...)
}

func (m *mesh) addStore() *service {
	s := m.serve("checkpointsvc", slices.Concat([]string{"--redis", m.layout.redisURL}, m.layout.storeFlags))
	m.stores = append(m.stores, s)
	return s
}

func (m *mesh) addCoordinator(stores ...*service) *service {
	s := m.serve("coordinator", slices.Concat(
		[]string{"--checkpoints", addressesOf(stores), "--nats", m.layout.natsURL}, m.layout.coordinatorFlags))
	m.coordinators = append(m.coordinators, s)
	return s
}

func (m *mesh) addWorker() *service {
	address := testenv.Address(m.t)
	s := m.spawn("worker", address, testenv.Command{Path: workerBinary, Env: append([]string{
		ledgerVariable + "=" + string(m.ledger),
		"STEPMESH_ADDRESS=" + addressesOf(m.coordinators),
		"STEPMESH_WORKER_LISTEN=" + address,
	}, m.layout.workerEnv...)})
	m.workers = append(m.workers, s)
	return s
}

func (m *mesh) serve(command string, flags []string) *service {
	address := testenv.Address(m.t)
	return m.spawn(command, address, testenv.Command{
		Path: stepmeshBinary,
		Args: append([]string{command, "--listen", address}, flags...),
	})
}

func (m *mesh) spawn(kind, address string, command testenv.Command) *service {
	if m.layout.emptyEnvironment {
		command = testenv.Command{
			Path: "env",
			Args: slices.Concat([]string{"-i"}, command.Env, []string{command.Path}, command.Args),
		}
	}
	s := &service{testenv.Run(m.t, command), kind + " at " + address, address}
	m.t.Cleanup(func() {
		if log := s.log(m.t); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panicked") {
			m.t.Errorf("the %s has a fault of its own:\n%s", s.name, log)
		}
	})
	return s
}

func addressesOf(services []*service) string {
	var addresses []string
	for _, s := range services {
		addresses = append(addresses, s.address)
	}
	return strings.Join(addresses, ",")
}

func (m *mesh) services() []*service { return slices.Concat(m.stores, m.coordinators, m.workers) }

func (m *mesh) clientOf(coordinators ...*service) *client.Client {
	c, err := client.New(client.Config{Address: addressesOf(coordinators)})
	m.must(err)
	m.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (m *mesh) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// restart kills any of the services that still run, and returns once all are ready again.
func (m *mesh) restart(services ...*service) {
	m.t.Helper()
	for _, s := range services {
		m.must(s.Restart())
	}
	m.awaitReady(services...)
}

func (m *mesh) awaitReady(services ...*service) {
	m.t.Helper()
	m.awaitHealth(healthpb.HealthCheckResponse_SERVING, services...)
}

func (m *mesh) awaitHealth(want healthpb.HealthCheckResponse_ServingStatus, services ...*service) {
	m.t.Helper()
	for _, s := range services {
		conn, err := rpc.Dial(s.address)
		m.must(err)
		defer conn.Close()
		testenv.Eventually(m.t, func(ctx context.Context) error {
			got, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
			if err != nil {
				return fmt.Errorf("the %s: %w", s.name, err)
			}
			if got.GetStatus() != want {
				return fmt.Errorf("the %s is %v, want %v", s.name, got.GetStatus(), want)
			}
			return nil
		})
	}
}

func (s *service) log(t *testing.T) string {
	text, err := os.ReadFile(s.LogFile())
	if err != nil {
		t.Error(err)
	}
	return string(text)
}

func (m *mesh) awaitLog(s *service, text string) {
	m.t.Helper()
	testenv.Eventually(m.t, func(context.Context) error {
		if !strings.Contains(s.log(m.t), text) {
			return fmt.Errorf("the %s has not logged %q", s.name, text)
		}
		return nil
	})
}
