package remotekv_test

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/kv/remotekv"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve runs a real service until stop is called or the test ends.
func serve(tb testing.TB, address string, config checkpointsvc.Config) (stop func()) {
	tb.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	service, err := checkpointsvc.New(config)
	if err != nil {
		tb.Fatal(err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		tb.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- service.Serve(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			tb.Error(err)
		}
	})
	tb.Cleanup(stop)
	return stop
}

func dial(tb testing.TB, addresses string) kvtest.Sandbox {
	tb.Helper()
	store, err := remotekv.Dial(addresses)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = store.Close() })
	return kvtest.NewSandbox(tb, store)
}

func TestContractOverRedis(t *testing.T) {
	address := testenv.Address(t)
	serve(t, address, checkpointsvc.Config{Redis: testenv.Patient(testenv.Redis(t).URL)})
	kvtest.Run(t, dial(t, address).Store)
}

func TestContractOverEmbeddedStore(t *testing.T) {
	address := testenv.Address(t)
	serve(t, address, checkpointsvc.Config{DataDir: t.TempDir(), NoSync: true})
	kvtest.Run(t, dial(t, address).Store)
}

func TestServiceMayStartLateAndRestart(t *testing.T) {
	address := testenv.Address(t)
	config := checkpointsvc.Config{DataDir: t.TempDir()}
	s := dial(t, address)
	for _, guard := range []*pb.Guard{kvtest.Guard("t", "f", "", "1"), kvtest.Guard("t", "f", "1", "2")} {
		s.WantCode(fault.Unavailable, s.Commit(guard))
		checks := s.Store.Inspect(t.Context())
		if len(checks) != 1 || checks[0].GetLevel() != pb.CheckLevel_CHECK_LEVEL_FAILED {
			t.Fatalf("got checks %v", checks)
		}
		stop := serve(t, address, config)
		testenv.Eventually(t, func(ctx context.Context) error { return s.Try(ctx, s.Commit(guard)) })
		// The second time, this finds a stream that ended while it was idle.
		s.WantTable("t", "f="+string(guard.GetNext()))
		stop()
	}
}
