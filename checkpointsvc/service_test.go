package checkpointsvc

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var sandbox = kvtest.Sandbox{Namespace: "test"}

type running struct {
	conn *grpc.ClientConn
	// stop ends Serve and returns its log.
	stop func() string
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func serve(t *testing.T, config Config) running {
	t.Helper()
	var log bytes.Buffer
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	service, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	listener := listen(t)
	conn, err := rpc.Dial(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- service.Serve(ctx, listener) }()
	stop := sync.OnceValue(func() string {
		cancel()
		select {
		case err := <-served:
			if err != nil {
				t.Error(err)
			}
			return log.String()
		case <-time.After(30 * time.Second):
			t.Error("Serve did not return")
			return ""
		}
	})
	t.Cleanup(func() {
		stop()
		_ = conn.Close()
	})
	return running{conn, stop}
}

func (r running) awaitHealth(t *testing.T, want healthpb.HealthCheckResponse_ServingStatus) {
	t.Helper()
	testenv.Eventually(t, func(ctx context.Context) error {
		response, err := healthpb.NewHealthClient(r.conn).Check(ctx, &healthpb.HealthCheckRequest{})
		if err == nil && response.GetStatus() != want {
			err = fmt.Errorf("health is %v", response.GetStatus())
		}
		return err
	})
}

// send opens a stream and sends each operation in a request of its own.
func (r running) send(t *testing.T, ops ...*pb.Operation) pb.CheckpointService_ExchangeClient {
	t.Helper()
	stream, err := pb.NewCheckpointServiceClient(r.conn).Exchange(t.Context())
	for _, op := range ops {
		if err == nil {
			err = stream.Send(&pb.ExchangeRequest{Operations: []*pb.Operation{op}})
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func receive(t *testing.T, stream pb.CheckpointService_ExchangeClient) *pb.Outcome {
	t.Helper()
	response, err := stream.Recv()
	if err != nil || len(response.GetOutcomes()) != 1 {
		t.Fatalf("got {%v}, %v", response, err)
	}
	return response.GetOutcomes()[0]
}

func TestBadConfigs(t *testing.T) {
	const url = "redis://127.0.0.1:1"
	dir := t.TempDir()
	for config, want := range map[Config]string{
		{}:                              "exactly one",
		{Redis: url, DataDir: dir}:      "exactly one",
		{Redis: url, NoSync: true}:      "NoSync",
		{DataDir: dir, WaitFsync: true}: "need Redis",
		{Redis: "localhost:1"}:          "must start with",
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func TestHealthFollowsRedis(t *testing.T) {
	redis := testenv.Redis(t, "--requirepass", "sesame", "--maxmemory-policy", "allkeys-lru")
	redis.Kill()
	service := serve(t, Config{Redis: "redis://:sesame@" + redis.Address})
	got := receive(t, service.send(t, sandbox.Read("t", "", "", 1)))
	if got.GetError().GetCode() != fault.Unavailable {
		t.Fatalf("got {%v}", got)
	}
	service.awaitHealth(t, healthpb.HealthCheckResponse_NOT_SERVING)
	if err := redis.Restart(); err != nil {
		t.Fatal(err)
	}
	service.awaitHealth(t, healthpb.HealthCheckResponse_SERVING)
	redis.Kill()
	service.awaitHealth(t, healthpb.HealthCheckResponse_NOT_SERVING)

	log := service.stop()
	if !strings.Contains(log, "waiting for the store") || !strings.Contains(log, "allkeys-lru") ||
		strings.Contains(log, "sesame") {
		t.Errorf("got log:\n%s", log)
	}
}

func TestRequestsAreAnsweredInOrderAndShutdownEndsStreams(t *testing.T) {
	config := Config{DataDir: filepath.Join(t.TempDir(), "new", "dir")}
	service := serve(t, config)
	read := sandbox.Read("t", "", "", 9)
	stream := service.send(t, sandbox.Commit(nil, kvtest.Put("t", "k", "v")), &pb.Operation{}, read)
	commit := receive(t, stream)
	bad := receive(t, stream)
	got := receive(t, stream)
	if commit.GetError() != nil || bad.GetError().GetCode() != fault.InvalidArgument || len(got.GetEntries()) != 1 {
		t.Fatalf("got {%v}, {%v}, {%v}", commit, bad, got)
	}

	service.stop()
	// A stream that had been cut off would not have got the reason.
	if _, err := stream.Recv(); !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "shutting down") {
		t.Fatalf("got %v", err)
	}
	if got := receive(t, serve(t, config).send(t, read)); len(got.GetEntries()) != 1 {
		t.Fatalf("after a restart, got {%v}", got)
	}
}

func TestFrozenRedisDoesNotHoldUpShutdown(t *testing.T) {
	redis := testenv.Redis(t)
	service := serve(t, Config{Redis: redis.URL + "?read_timeout=1h"})
	service.awaitHealth(t, healthpb.HealthCheckResponse_SERVING)
	if err := redis.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	service.awaitHealth(t, healthpb.HealthCheckResponse_NOT_SERVING)
	stream := service.send(t, sandbox.Commit(nil, kvtest.Drop("t")))
	// This takes a probe's timeout, by when the commit is stuck too.
	checks, err := pb.NewCheckpointServiceClient(service.conn).Inspect(t.Context(), &pb.InspectRequest{})
	if err != nil || checks.GetChecks()[0].GetLevel() != pb.CheckLevel_CHECK_LEVEL_FAILED {
		t.Fatalf("got {%v}, %v", checks, err)
	}
	service.stop()
	if response, err := stream.Recv(); err == nil && response.GetOutcomes()[0].GetError() == nil {
		t.Fatal("the commit succeeded")
	}
}

func TestServeReleasesTheStoreHoweverItEnds(t *testing.T) {
	config := Config{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	broken := listen(t)
	_ = broken.Close()
	for _, c := range []struct {
		ctx      context.Context
		listener net.Listener
		fails    bool
	}{{t.Context(), broken, true}, {ended, listen(t), false}, {ended, listen(t), false}} {
		service, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		if err := service.Serve(c.ctx, c.listener); (err != nil) != c.fails {
			t.Errorf("got %v", err)
		}
	}
}

func TestOversizedResponseShedsLaterReadsOnly(t *testing.T) {
	read := &pb.Outcome{Entries: []*pb.Entry{{Key: []byte("key"), Value: []byte("value")}}}
	commit := &pb.Outcome{}
	outcomes := []*pb.Outcome{read, read, commit, read}
	failExcessReads(outcomes, 10)
	if outcomes[0] != read || outcomes[1] != read || outcomes[2] != commit ||
		outcomes[3].GetError().GetCode() != fault.Unavailable {
		t.Fatalf("got %v", outcomes)
	}
}
