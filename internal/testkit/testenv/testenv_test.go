package testenv_test

import (
	"errors"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMissingProgramSaysHowToGetIt(t *testing.T) {
	_, err := testenv.Start(testenv.Command{Path: "stepmesh-absent-server"})
	if err == nil || !strings.Contains(err.Error(), "make test-tools") {
		t.Fatalf("got %v", err)
	}
}

func TestEarlyExitShowsTheLog(t *testing.T) {
	_, err := testenv.Start(testenv.Command{
		Path: "sh", Args: []string{"-c", "echo $REASON >&2; exit 3"}, Env: []string{"REASON=bad flag"},
		LogFile: filepath.Join(t.TempDir(), "log"), ReadyText: "ready",
	})
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "bad flag") {
		t.Fatalf("got %v", err)
	}
}

func TestStopKillsAProcessThatIgnoresIt(t *testing.T) {
	process := testenv.Run(t, testenv.Command{
		Path:      "sh",
		Args:      []string{"-c", "trap '' TERM; echo ready; exec sleep 60"},
		ReadyText: "ready",
	})
	if err := process.Stop(50 * time.Millisecond); err == nil || !strings.Contains(err.Error(), "still running") {
		t.Fatalf("got %v", err)
	}
	<-process.Exited()
}

func TestRestartKeepsAddressAndData(t *testing.T) {
	server := testenv.Redis(t)
	if err := errors.Join(server.Do(t.Context(), "SET", "k", "v").Err(), server.Stop(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if conn, err := net.Dial("tcp", server.Address); err == nil {
		_ = conn.Close()
		t.Fatal("the server is still listening")
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	if got, err := server.Do(t.Context(), "GET", "k").Text(); got != "v" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func connect(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	return js
}

func TestWipedNATSComesBackEmpty(t *testing.T) {
	server := testenv.NATS(t)
	if _, err := connect(t, server.URL).CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"}); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(server.Wipe(), server.Restart()); err != nil {
		t.Fatal(err)
	}
	if _, err := connect(t, server.URL).Stream(t.Context(), "s"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Fatalf("got %v", err)
	}
}

func TestNATSClusterPlacesThreeReplicas(t *testing.T) {
	js := connect(t, testenv.NATSCluster(t).URL)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", Replicas: 3})
	if err != nil {
		t.Fatal(err)
	}
	if followers := stream.CachedInfo().Cluster.Replicas; len(followers) != 2 {
		t.Fatalf("got followers %v", followers)
	}
}
