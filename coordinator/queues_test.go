package coordinator_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestRunsOnANATSWithNoMemoryStore(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(file, []byte("jetstream { max_memory_store: 0, max_file_store: 1Gi }"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := coordinator.Config{NATS: testenv.NATS(t, "--config", file).URL}
	var l ledger
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: config}, chain("g", "a", l.logs).MustCompile())
	equal(t, "the log", invoke(t, mesh, client.Request{Graph: "g", Input: state{}}).Output.Log, []string{"a"})
}

func TestAQueueThatCannotBeMadeIsReportedAndHoldsUpNoOtherNamespace(t *testing.T) {
	t.Parallel()
	const cause = "subjects overlap"
	ctx := t.Context()
	server := testenv.NATS(t)
	conn := ok(nats.Connect(server.URL))
	defer conn.Close()
	js := ok(jetstream.New(conn))
	stray := jetstream.StreamConfig{Name: "stray", Subjects: []string{queues.SubjectPrefix("bad") + "*"}}
	ok(js.CreateStream(ctx, stray))
	logFile := ok(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { _ = logFile.Close() })
	config := coordinator.Config{NATS: server.URL, Logger: slog.New(slog.NewTextHandler(logFile, nil))}
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: config})
	wire := ok(rpc.Dial(mesh.Address))
	defer wire.Close()
	api := pb.NewCoordinatorServiceClient(wire)
	failedChecks := func(namespace string) (details string) {
		for _, check := range ok(api.Diagnose(ctx, &pb.DiagnoseRequest{Namespace: namespace})).GetChecks() {
			if check.GetLevel() == pb.CheckLevel_CHECK_LEVEL_FAILED {
				details += check.GetDetail()
			}
		}
		return details
	}

	var l ledger
	g := chain("g", "a", l.logs).MustCompile()
	serving, stop := context.WithCancel(ctx)
	ended := make(chan error)
	stuck := ok(nodeworker.New(nodeworker.Config{Address: mesh.Address, Namespace: "bad", IgnoreEnvironment: true}, g))
	go func() { ended <- stuck.Run(serving) }()
	defer func() {
		stop()
		<-ended
	}()
	eventually(t, "doctor to name the cause", func() bool { return strings.Contains(failedChecks("bad"), cause) })
	request := &pb.RunRequest{Graph: "g", ThreadId: "t", Input: []byte(`{}`)}
	run := ok(api.StartRun(ctx, &pb.StartRunRequest{Namespace: "bad", Run: request})).GetRun()
	eventually(t, "why to name the cause", func() bool {
		waits := ok(api.ExplainThread(ctx, &pb.ExplainThreadRequest{Namespace: "bad", ThreadId: "t"})).GetWaits()
		return len(waits) == 1 && waits[0].GetKind() == pb.WaitKind_WAIT_KIND_QUEUE &&
			strings.Contains(waits[0].GetDetail(), cause)
	})
	eventually(t, "the log to name the cause", func() bool {
		return strings.Contains(string(ok(os.ReadFile(logFile.Name()))), cause)
	})

	mesh.Serve(t, nodeworker.Config{}, g)
	equal(t, "the log", invoke(t, mesh, client.Request{Graph: "g", Input: state{}}).Output.Log, []string{"a"})
	equal(t, "the other namespace's failed checks", failedChecks("default"), "")

	if err := js.DeleteStream(ctx, "stray"); err != nil {
		t.Fatal(err)
	}
	joined := ok(api.JoinRun(ctx, &pb.JoinRunRequest{Namespace: "bad", ThreadId: "t", RunId: run.GetId()}))
	equal(t, "the status", joined.GetRun().GetStatus(), pb.RunStatus_RUN_STATUS_SUCCEEDED)
	eventually(t, "doctor to be content", func() bool { return failedChecks("bad") == "" })
}
