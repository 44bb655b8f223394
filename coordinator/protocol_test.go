package coordinator_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

// bareWorker speaks worker.proto by hand, as a worker in another language would.
type bareWorker struct {
	stream  grpc.BidiStreamingClient[pb.WorkRequest, pb.WorkResponse]
	tickets chan *pb.Ticket
	inbox   []*pb.CoordinatorMessage
	handle  uint64
	// connect replaces the stream with a new one, and hangUp ends that.
	connect func() *pb.Welcome
	hangUp  context.CancelFunc
}

func (w *bareWorker) Room(ctx context.Context) int {
	if ctx.Err() != nil {
		return 0
	}
	return 1
}

func (w *bareWorker) Take(ticket *pb.Ticket, delivery tickets.Delivery) {
	delivery.Ack()
	w.tickets <- ticket
}

func startBareWorker(t *testing.T, mesh *stepmeshtest.Mesh, spec *pb.GraphSpec) *bareWorker {
	conn := ok(rpc.Dial(mesh.Address))
	t.Cleanup(func() { _ = conn.Close() })
	api := pb.NewCoordinatorServiceClient(conn)
	version := ok(api.RegisterGraph(t.Context(), &pb.RegisterGraphRequest{Spec: spec})).GetVersion()
	w := &bareWorker{tickets: make(chan *pb.Ticket, 100)}
	w.connect = func() *pb.Welcome {
		var ctx context.Context
		ctx, w.hangUp = context.WithCancel(t.Context())
		w.stream = ok(pb.NewWorkerServiceClient(conn).Work(ctx))
		w.inbox = nil
		message := &pb.WorkerMessage{
			Kind: &pb.WorkerMessage_Hello{
				Hello: &pb.Hello{
					WorkerId: "bare",
					Hosted:   []*pb.Hosted{{Pool: "default", Graph: spec.GetName(), Version: version}},
				},
			},
		}
		return w.ask(message).GetWelcome()
	}
	welcome := w.connect()
	puller := ok(tickets.NewPuller(tickets.Server{URL: welcome.GetNatsUrl()}, slog.New(slog.DiscardHandler)))
	done := make(chan struct{})
	go func() {
		defer close(done)
		puller.Pull(t.Context(), welcome.GetQueues()[0], w, func() {})
	}()
	t.Cleanup(func() {
		<-done
		puller.Close()
	})
	return w
}

func (w *bareWorker) ask(message *pb.WorkerMessage) *pb.CoordinatorMessage {
	message.Handle = w.handle
	ok(0, w.stream.Send(&pb.WorkRequest{Messages: []*pb.WorkerMessage{message}}))
	if len(w.inbox) == 0 {
		w.inbox = ok(w.stream.Recv()).GetMessages()
	}
	answer := w.inbox[0]
	w.inbox = w.inbox[1:]
	return answer
}

func (w *bareWorker) claim() (*pb.TaskRef, *pb.Task) {
	for {
		w.handle++
		ref := (<-w.tickets).GetTask()
		task := w.ask(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Claim{Claim: &pb.Claim{Task: ref}}}).GetTask()
		if task != nil {
			return ref, task
		}
	}
}

func (w *bareWorker) request(request *pb.Request) *pb.Reply {
	return w.ask(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Request{Request: request}}).GetReply()
}

func (w *bareWorker) finish(result *pb.TaskResult) pb.ReleaseReason {
	return w.ask(&pb.WorkerMessage{Kind: &pb.WorkerMessage_Result{Result: result}}).GetRelease().GetReason()
}

func writing(channel, text string) *pb.TaskResult {
	return &pb.TaskResult{
		Kind: &pb.TaskResult_Update{Update: &pb.Update{Writes: []*pb.Write{{Channel: channel, Value: []byte(text)}}}},
	}
}

func TestAWorkerWrittenFromTheProtocol(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: coordinator.Config{Grace: time.Hour}})
	w := startBareWorker(t, mesh, &pb.GraphSpec{
		Name: "g", Channels: []*pb.ChannelSpec{{Name: "note"}},
		Nodes: []*pb.NodeSpec{{Name: "__start__", Edges: []string{"a"}}, {Name: "a"}},
	})
	start := func() *pb.Run {
		return ok(mesh.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: state{Note: "in"}}))
	}

	run := start()
	ref, task := w.claim()
	equal(t, "state", string(task.GetState()[0].GetValue()), `"in"`)
	w.handle += 100
	message := &pb.WorkerMessage{Kind: &pb.WorkerMessage_Claim{Claim: &pb.Claim{Task: ref}}}
	equal(t, "a second claim", w.ask(message).GetRelease().GetReason(), pb.ReleaseReason_RELEASE_REASON_STALE)
	w.handle -= 100
	entries := []*pb.JournalEntry{
		{Key: "a/1", Value: []byte("1")},
		{Key: "a/2", Value: []byte("2")},
		{Key: "a/3", Value: []byte("3")},
		{Key: "b", Value: []byte("4")},
	}
	equal(t, "the journal's error", w.request(&pb.Request{
		Kind: &pb.Request_PutJournal{PutJournal: &pb.Journal{Entries: entries}},
	}).GetError().GetMessage(), "")
	equal(t, "release", w.finish(writing("note", ` "out" `)), pb.ReleaseReason_RELEASE_REASON_ACCEPTED)
	equal(t, "output", ok(join(t, mesh, run)).Output.Note, "out")

	run = start()
	w.claim()
	w.request(&pb.Request{
		Kind: &pb.Request_PutJournal{PutJournal: &pb.Journal{Entries: []*pb.JournalEntry{{Key: "a/2"}}}},
	})
	var keys []string
	for _, entry := range w.request(&pb.Request{
		Kind: &pb.Request_ListJournal{ListJournal: &pb.JournalQuery{Prefix: "a/"}},
	}).GetJournal().GetEntries() {
		keys = append(keys, entry.GetKey())
	}
	equal(t, "the journal in a later run", keys, []string{"a/3", "a/1"})
	w.finish(writing("note", `{"broken`))
	_, err := join(t, mesh, run)
	refused(t, err, fault.InvalidArgument, `node "a"`, `"note"`, "not JSON")

	run = start()
	w.claim()
	w.finish(&pb.TaskResult{})
	_, err = join(t, mesh, run)
	refused(t, err, fault.NodeFailed, "wrong kind")
}

func TestAttaching(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: coordinator.Config{Grace: time.Hour}})
	w := startBareWorker(t, mesh, &pb.GraphSpec{
		Name: "g", Channels: []*pb.ChannelSpec{{Name: "note"}},
		Nodes: []*pb.NodeSpec{
			{Name: "__start__", Edges: []string{"a"}},
			{Name: "a", Timeouts: &pb.Timeouts{Run: durationpb.New(timeout)}},
		},
	})
	run := ok(mesh.Start(t.Context(), client.Request{Graph: "g", Input: state{}}))
	ref, _ := w.claim()
	attach := func() {
		w.connect()
		message := &pb.WorkerMessage{Kind: &pb.WorkerMessage_Attach{Attach: &pb.Attach{Task: ref}}}
		equal(t, "attached", w.ask(message).GetAttached() != nil, true)
	}
	w.hangUp()
	time.Sleep(timeout + timeout/4) // the timeout stands still while the worker is away
	attach()
	earlier := w.stream
	attach()
	equal(t, "what the earlier stream is told", ok(earlier.Recv()).GetMessages()[0].GetRelease().GetReason(),
		pb.ReleaseReason_RELEASE_REASON_MOVED)
	equal(t, "release", w.finish(writing("note", `"out"`)), pb.ReleaseReason_RELEASE_REASON_ACCEPTED)
	equal(t, "output", ok(join(t, mesh, run)).Output.Note, "out")
}
