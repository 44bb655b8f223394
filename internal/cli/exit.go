package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// exitCode, as an error, ends a command that has already said why.
type exitCode int

const (
	exitFailed      exitCode = 1
	exitBadInput    exitCode = 2
	exitPaused      exitCode = 3
	exitNotFound    exitCode = 4
	exitTryLater    exitCode = 5
	exitRefused     exitCode = 6
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func usagef(format string, args ...any) error {
	return &client.Error{Code: fault.InvalidArgument, Message: fmt.Sprintf(format, args...)}
}

func notFoundf(format string, args ...any) error {
	return &client.Error{Code: fault.NotFound, Message: fmt.Sprintf(format, args...)}
}

// report explains the error that ended a command, and returns the exit code for it.
func (s *session) report(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if ctx.Err() != nil && s.mesh != nil {
		return int(exitInterrupted)
	}
	if text, isSetting := setting.WithFlags(err); isSetting {
		err = usagef("%s", text)
	}
	detail := &pb.Error{Message: err.Error()}
	if known, ok := errors.AsType[*client.Error](err); ok {
		detail.Code = known.Code
		detail.Node = known.Node
		detail.Channel = known.Channel
	}
	s.printError(detail)
	switch detail.GetCode() {
	case fault.InvalidArgument, fault.InvalidGraph, fault.InvalidUpdate, fault.InvalidResume,
		fault.ReducerFailed, fault.EmptyInput, fault.Stale:
		return int(exitBadInput)
	case fault.Unauthenticated, fault.PermissionDenied:
		return int(exitRefused)
	case fault.NotFound:
		return int(exitNotFound)
	case fault.Unavailable, fault.Overloaded, fault.ThreadBusy, fault.StoreFull:
		return int(exitTryLater)
	default:
		return int(exitFailed)
	}
}

func (s *session) printError(detail *pb.Error) {
	if s.JSON {
		s.notes.json(map[string]any{"error": detail})
		return
	}
	s.notes.paragraph("stepmesh: " + detail.GetMessage())
}
