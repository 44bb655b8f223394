package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// conclude prints the output of a run that has ended, and what can be done next.
func (v *runView) conclude(ctx context.Context, output []byte) error {
	run := v.run
	if !v.JSON {
		v.showWarnings()
		if len(output) > 0 && run.GetError() == nil {
			v.notes.endLine()
			v.out.value(output)
		}
	}
	switch run.GetStatus() {
	case pb.RunStatus_RUN_STATUS_SUCCEEDED:
		return nil
	case pb.RunStatus_RUN_STATUS_PAUSED:
		refusal := resume.Refusal(run.GetInterrupts())
		if refusal != nil {
			v.printError(refusal)
		}
		v.explainPause(ctx)
		if refusal != nil {
			return exitBadInput
		}
		return exitPaused
	}
	v.printError(run.GetError())
	if trace := run.GetError().GetTrace(); trace != "" {
		v.suggest("The worker's stack trace is in:", v.command("runs get", []string{run.GetThreadId(), run.GetId()}))
	}
	if run.GetStatus() == pb.RunStatus_RUN_STATUS_FAILED && !run.GetTemporary() && resumable(run.GetError().GetCode()) {
		v.suggest("Finished tasks are kept. Try the rest again with:", v.command("resume", []string{run.GetThreadId()}))
	}
	return exitFailed
}

// resumable reports whether continuing the thread, as it is, may get past a failure.
func resumable(code pb.ErrorCode) bool {
	switch code {
	case fault.NodeFailed, fault.RecursionLimit, fault.TokenBudgetSpent, fault.Timeout, fault.WorkerLost,
		fault.DeadlinePassed:
		return true
	default:
		return false
	}
}

func (v *runView) explainPause(ctx context.Context) {
	interrupts := v.run.GetInterrupts()
	for _, interrupt := range interrupts {
		v.note("paused: %s", describeQuestion(interrupt))
	}
	if len(interrupts) == 0 && !v.JSON {
		where := ""
		at := client.StateOptions{Checkpoint: &pb.CheckpointRef{Id: v.run.GetCheckpointId()}}
		if state, err := v.mesh.State(ctx, v.run.GetThreadId(), at); err == nil && len(state.GetNext()) > 0 {
			where = "; next is " + countRepeats(state.GetNext())
		}
		why := "at a breakpoint"
		if reason := v.run.GetDrained(); reason != "" {
			why = "by a drain (" + reason + ")"
		}
		v.note("paused %s%s", why, where)
	}
	if v.run.GetTemporary() {
		v.note("A temporary thread cannot be resumed.")
		return
	}
	v.suggestResume(ctx, v.run.GetThreadId(), interrupts)
}

// takesBareAnswer reports whether an answer without an id is sure to reach a thread's only question. A thread refuses
// one after a lapse, and does not show that it has had one. But nothing has lapsed if its latest run brought input.
func (s *session) takesBareAnswer(ctx context.Context, id string, asked *pb.Interrupt) bool {
	if asked.GetDeadline() != nil {
		return false
	}
	thread, err := s.mesh.Thread(ctx, id)
	if err != nil {
		return false
	}
	run, err := s.mesh.Run(ctx, id, thread.GetRunId())
	return err == nil && run.GetHasInput()
}

func (s *session) suggestResume(ctx context.Context, thread string, interrupts []*pb.Interrupt) {
	if s.JSON {
		return
	}
	switch len(interrupts) {
	case 0:
		s.suggest("Resume it with:", s.command("resume", []string{thread}))
	case 1:
		asked := interrupts[0]
		command := s.command("resume", []string{thread}, "--answer="+asked.GetId()+"="+exampleAnswer(asked))
		if s.takesBareAnswer(ctx, thread, asked) {
			command = s.command("resume", []string{thread, exampleAnswer(asked)})
		}
		s.suggest("Resume it with your answer in place of this example:", command)
	default:
		var answers []string
		for _, interrupt := range interrupts {
			answers = append(answers, "--answer="+interrupt.GetId()+"="+exampleAnswer(interrupt))
		}
		s.suggest("Resume it with your answers, in that order, in place of these examples:",
			s.command("resume", []string{thread}, answers...))
	}
}

// leave says what becomes of a run that this command stops following before its end.
func (v *runView) leave(ctx context.Context, err error) error {
	args := []string{v.run.GetThreadId(), v.run.GetId()}
	switch {
	case ctx.Err() == nil && client.Code(err) == fault.EventsExpired && v.run != nil:
		v.suggest("Get the run's result with:", v.command("runs join", args))
	case ctx.Err() == nil && client.Code(err) != fault.Unavailable:
	case v.run != nil:
		v.suggest("The run goes on. Watch it with:", v.command("watch", args))
		v.suggest("Cancel it with:", v.command("cancel", args))
	case ctx.Err() != nil && v.thread != "":
		v.suggest("The run may have started. Check with:", v.command("runs list", []string{v.thread}))
	}
	return err
}
