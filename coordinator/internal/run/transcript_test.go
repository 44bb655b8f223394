package run

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// TestTranscripts plays each story in testdata. testdata/README.md lists the commands. After a deliberate change, run
// `go test ./coordinator/internal/run -rewrite`, and read the difference.
func TestTranscripts(t *testing.T) {
	stories, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(stories) == 0 {
		t.Fatalf("found no transcripts: %v", err)
	}
	for _, path := range stories {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			datadriven.RunTest(t, path, newStory(t).play)
		})
	}
}

// play carries out one command, and returns what came of it.
func (s *story) play(t *testing.T, d *datadriven.TestData) string {
	s.out.Reset()
	switch d.Cmd {
	case "graph":
		s.graph = must(spec.Compile(parse[pb.GraphSpec](t, d)))
		return "ok"
	case "tool":
		s.tool = parse[pb.ToolSpec](t, d)
		return "ok"
	case "commit":
		s.commit()
		return s.out.String()
	case "start":
		if err := s.start(parse[pb.RunRequest](t, d)); err != nil {
			return "refused: " + err.Error()
		}
	case "crash":
		s.takeOver()
	case "hand-over":
		s.handOver()
		return s.out.String()
	case "tick":
		s.wait(must(time.ParseDuration(d.CmdArgs[0].Key)))
	case "cancel":
		s.run.Step(s.now, machine.Cancel{Rollback: d.HasArg("rollback")})
	case "drain":
		s.run.Step(s.now, machine.Drain{Reason: d.CmdArgs[0].Key})
	case "repeat-sleep":
		s.repeatSleep(t, d)
	default:
		s.receive(s.fromWorker(t, d))
	}
	if d.HasArg("more") {
		return s.out.String() + "(more in this cycle)"
	}
	s.takeEffects()
	if !d.HasArg("uncommitted") {
		s.commit()
	}
	return cmp.Or(s.out.String(), "nothing")
}

// repeatSleep has an execution make one sleep of no length many times. It adds to the count of its calls, and
// stores only one.
func (s *story) repeatSleep(t *testing.T, d *datadriven.TestData) {
	var times uint64
	d.ScanArgs(t, "times", &times)
	h := s.handles[workerTask{worker: d.CmdArgs[0].Key, execution: d.CmdArgs[1].Key}]
	for id := range times {
		call := &pb.Call{Key: "filler", Target: &pb.Call_Sleep{Sleep: durationpb.New(0)}}
		s.receive(machine.Request{Handle: h, Request: &pb.Request{Id: id + 1, Kind: &pb.Request_Call{Call: call}}})
	}
}

// fromWorker reads a command of the form "VERB WORKER EXECUTION".
func (s *story) fromWorker(t *testing.T, d *datadriven.TestData) machine.Message {
	if len(d.CmdArgs) < 2 {
		d.Fatalf(t, "%q is no command, or lacks a worker and an execution", d.Cmd)
	}
	held := workerTask{worker: d.CmdArgs[0].Key, execution: d.CmdArgs[1].Key}
	ref := s.tickets[held.execution]
	if ref == nil {
		d.Fatalf(t, "there has been no ticket for %s", held.execution)
	}
	if d.Cmd == "claim" || d.Cmd == "attach" {
		s.handles[held] = &handle{held}
	}
	h := s.handles[held]
	switch d.Cmd {
	case "claim":
		return machine.Claim{Handle: h, Claim: &pb.Claim{Task: ref}}
	case "attach":
		return machine.Attach{Handle: h, Task: ref}
	case "detach":
		return machine.Detach{Handle: h}
	case "emit":
		return machine.Emit{Handle: h, Emit: parse[pb.Emit](t, d)}
	case "request":
		return machine.Request{Handle: h, Request: parse[pb.Request](t, d)}
	case "result":
		return machine.Result{Handle: h, Result: parse[pb.TaskResult](t, d)}
	}
	d.Fatalf(t, "%q is no command", d.Cmd)
	return nil
}

// parse reads the lines under a command as a message in protobuf's text format.
func parse[M any, P records.Message[M]](t *testing.T, d *datadriven.TestData) P {
	message := P(new(M))
	if err := prototext.Unmarshal([]byte(d.Input), message); err != nil {
		d.Fatalf(t, "%v", err)
	}
	return message
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
