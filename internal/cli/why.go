package cli

import (
	"context"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type whyCommand struct {
	Thread string `arg:"" help:"The thread's id."`
}

func (c *whyCommand) Run(ctx context.Context, s *session) error {
	answer, err := s.mesh.Explain(ctx, c.Thread)
	if err != nil {
		return err
	}
	if s.JSON {
		s.out.json(answer)
		return nil
	}
	thread := answer.GetThread()
	waits := answer.GetWaits()
	if thread.GetStatus() != 0 {
		s.out.line("Thread %s is %s.", thread.GetId(), nameOf(thread.GetStatus()))
	}
	if len(waits) == 0 && thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_BUSY {
		s.out.line("It is moving, and waits for nothing.")
	} else if len(waits) == 0 {
		s.out.line("It has nothing left to do, and takes new input.")
	}
	for _, wait := range waits {
		s.out.line("")
		s.out.paragraph(strings.ReplaceAll(nameOf(wait.GetKind()), "_", " ") + ": " + wait.GetDetail())
		s.out.line("  %s", wait.GetAdvice())
		if next := wait.GetCommand(); len(next) > 0 {
			s.out.write("  " + s.command(next[0], next[1:]) + "\n")
		}
	}
	return nil
}
