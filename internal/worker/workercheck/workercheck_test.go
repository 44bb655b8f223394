package workercheck_test

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/worker/workercheck"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestMain(m *testing.M) {
	// The user's shell may be set up for a real mesh, which must not steer the check's own.
	os.Setenv("STEPMESH_TLS", "true")
	m.Run()
}

// echo is the least worker, with one flaw or none.
func echo(ctx context.Context, api pb.GatewayServiceClient, flaw string) {
	stream, err := api.Serve(ctx)
	if err != nil {
		return
	}
	send := func(message *pb.ToGateway) { _ = stream.Send(&pb.ServeRequest{Messages: []*pb.ToGateway{message}}) }
	offer := &pb.Offer{
		WorkerId:   "w",
		Slots:      8,
		Hosted:     []*pb.Hosted{{Name: "echo"}, {Name: "ask"}},
		Reattaches: flaw == "does not attach",
	}
	if flaw == "does not wait" {
		offer.Hosted = append(offer.Hosted, &pb.Hosted{Name: "wait"})
	}
	if flaw == "has no cache" {
		offer.CacheBytes = 1 << 20
	}
	send(&pb.ToGateway{Kind: &pb.ToGateway_Offer{Offer: offer}})
	for response, err := stream.Recv(); err == nil; response, err = stream.Recv() {
		for _, message := range response.GetMessages() {
			if task := message.GetTask(); task != nil {
				send(&pb.ToGateway{Handle: message.GetHandle(), Kind: &pb.ToGateway_Result{Result: answer(task, flaw)}})
			}
		}
	}
}

func ask(task *pb.Task, flaw string) *pb.TaskResult {
	given := task.GetAnswers()
	if len(given) > 0 && len(given[0].GetValue()) > 0 {
		writes := []*pb.Write{{Channel: "output", Value: given[0].GetValue()}}
		return &pb.TaskResult{Kind: &pb.TaskResult_Update{Update: &pb.Update{Writes: writes}}}
	}
	if len(given) > 0 && given[0].GetLapsed() && flaw != "ignores a lapse" {
		late := &pb.Error{Code: pb.ErrorCode_ERROR_CODE_DEADLINE_PASSED, Message: "late"}
		return &pb.TaskResult{Kind: &pb.TaskResult_Failure{Failure: &pb.Failure{Error: late}}}
	}
	timeout := &pb.QuestionTimeout{After: durationpb.New(50 * time.Millisecond)}
	if input := task.GetState()[0].GetValue(); string(input) != `"fail"` && flaw != "gives no default" {
		timeout.DefaultAnswer = input
	}
	asked := []*pb.Interrupt{{Id: task.GetRef().GetTaskId(), Value: []byte(`"ok?"`), Timeout: timeout}}
	return &pb.TaskResult{Kind: &pb.TaskResult_Interrupted{Interrupted: &pb.Interrupted{Interrupts: asked}}}
}

func answer(task *pb.Task, flaw string) *pb.TaskResult {
	switch task.GetNode() {
	case "ask":
		return ask(task, flaw)
	case "wait":
		return &pb.TaskResult{Kind: &pb.TaskResult_Update{Update: &pb.Update{}}}
	}
	value := task.GetArg()
	if len(value) == 0 || flaw == "ignores arguments" {
		value = task.GetState()[1].GetValue()
	}
	if string(value) == `"fail"` && flaw != "never fails" {
		return &pb.TaskResult{Kind: &pb.TaskResult_Failure{Failure: &pb.Failure{Error: &pb.Error{Message: "asked to"}}}}
	}
	return &pb.TaskResult{
		Kind: &pb.TaskResult_Update{Update: &pb.Update{Writes: []*pb.Write{{Channel: "output", Value: value}}}},
	}
}

func TestEachFlawFailsItsCheck(t *testing.T) {
	for flaw, want := range map[string][]string{
		"none":              nil,
		"ignores arguments": {"takes the argument of a Send"},
		"never fails":       {"reports a failure and goes on"},
		"does not wait":     {"waits for an event"},
		"gives no default":  {"takes the default answer of a question that lapses"},
		"ignores a lapse":   {"fails when a question lapses without one"},
		"has no cache":      {"applies deltas to its cache"},
		"does not attach":   {"keeps a task through a broken stream"},
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			conn, err := rpc.Dial(listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			ctx, stop := context.WithCancel(t.Context())
			var working sync.WaitGroup
			defer working.Wait()
			defer stop()
			working.Go(func() {
				for rpc.Sleep(ctx, 10*time.Millisecond) {
					echo(ctx, pb.NewGatewayServiceClient(conn), flaw)
				}
			})
			var failed []string
			err = workercheck.Run(ctx, listener, time.Minute, func(outcome workercheck.Outcome) {
				if outcome.Err != nil && !errors.Is(outcome.Err, workercheck.ErrNotOffered) {
					failed = append(failed, outcome.Name)
					t.Log(outcome.Name, outcome.Err)
				}
			})
			if err != nil || !slices.Equal(failed, want) {
				t.Errorf("failed %q, %v; want %q", failed, err, want)
			}
		})
	}
}
