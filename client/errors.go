package client

import (
	"errors"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Error is a refused call or a failed run.
type Error struct {
	// Code is stable; Message is for people.
	Code    pb.ErrorCode
	Message string
	// Node and Channel name what is at fault, if known.
	Node, Channel string
	// Trace is the worker's stack trace, if it sent one.
	Trace string
}

func (e *Error) Error() string { return e.Message }

// Is matches tool.ErrOutcomeUnknown or graph.ErrDeadlinePassed if the code says so.
func (e *Error) Is(target error) bool { return fault.StandsFor(target, e.Code) }

// Code returns the code of an error from this package, or ERROR_CODE_UNSPECIFIED.
func Code(err error) pb.ErrorCode {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Code
	}
	return pb.ErrorCode_ERROR_CODE_UNSPECIFIED
}

func toError(detail *pb.Error) error {
	if detail == nil {
		return nil
	}
	return &Error{detail.GetCode(), detail.GetMessage(), detail.GetNode(), detail.GetChannel(), detail.GetTrace()}
}
