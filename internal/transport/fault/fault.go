// Package fault carries the stable error codes of error.proto through Go errors and gRPC.
package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Short names for the codes.
const (
	InvalidArgument  = pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT
	NotFound         = pb.ErrorCode_ERROR_CODE_NOT_FOUND
	AlreadyExists    = pb.ErrorCode_ERROR_CODE_ALREADY_EXISTS
	InvalidGraph     = pb.ErrorCode_ERROR_CODE_INVALID_GRAPH
	NodeFailed       = pb.ErrorCode_ERROR_CODE_NODE_FAILED
	RecursionLimit   = pb.ErrorCode_ERROR_CODE_RECURSION_LIMIT
	InvalidUpdate    = pb.ErrorCode_ERROR_CODE_INVALID_UPDATE
	ReducerFailed    = pb.ErrorCode_ERROR_CODE_REDUCER_FAILED
	InvalidRoute     = pb.ErrorCode_ERROR_CODE_INVALID_ROUTE
	InvalidResume    = pb.ErrorCode_ERROR_CODE_INVALID_RESUME
	EmptyInput       = pb.ErrorCode_ERROR_CODE_EMPTY_INPUT
	ThreadBusy       = pb.ErrorCode_ERROR_CODE_THREAD_BUSY
	LimitExceeded    = pb.ErrorCode_ERROR_CODE_LIMIT_EXCEEDED
	TokenBudgetSpent = pb.ErrorCode_ERROR_CODE_TOKEN_BUDGET_SPENT
	Overloaded       = pb.ErrorCode_ERROR_CODE_OVERLOADED
	Timeout          = pb.ErrorCode_ERROR_CODE_TIMEOUT
	WorkerLost       = pb.ErrorCode_ERROR_CODE_WORKER_LOST
	Cancelled        = pb.ErrorCode_ERROR_CODE_CANCELLED
	VersionRetired   = pb.ErrorCode_ERROR_CODE_VERSION_RETIRED
	EventsExpired    = pb.ErrorCode_ERROR_CODE_EVENTS_EXPIRED
	Unavailable      = pb.ErrorCode_ERROR_CODE_UNAVAILABLE
	StoreFull        = pb.ErrorCode_ERROR_CODE_STORE_FULL
	CorruptRecord    = pb.ErrorCode_ERROR_CODE_CORRUPT_RECORD
	Internal         = pb.ErrorCode_ERROR_CODE_INTERNAL
	OutcomeUnknown   = pb.ErrorCode_ERROR_CODE_OUTCOME_UNKNOWN
	Unauthenticated  = pb.ErrorCode_ERROR_CODE_UNAUTHENTICATED
	PermissionDenied = pb.ErrorCode_ERROR_CODE_PERMISSION_DENIED
	EmbeddingFailed  = pb.ErrorCode_ERROR_CODE_EMBEDDING_FAILED
	Stale            = pb.ErrorCode_ERROR_CODE_STALE
	DeadlinePassed   = pb.ErrorCode_ERROR_CODE_DEADLINE_PASSED
)

// Error is a pb.Error as a Go error. Returned from a gRPC handler, it keeps its code.
type Error struct{ Detail *pb.Error }

// New formats an error with a code.
func New(code pb.ErrorCode, format string, args ...any) *Error {
	return &Error{&pb.Error{Code: code, Message: Text(fmt.Sprintf(format, args...))}}
}

const leavingType = "leaving"

// Leaving reports that a coordinator is shutting down, which says nothing about the mesh.
func Leaving() *Error {
	e := New(Unavailable, "the coordinator is shutting down")
	e.Detail.Type = leavingType
	return e
}

// IsLeaving reports whether err is from Leaving.
func IsLeaving(err error) bool { return Is(err, Unavailable) && Of(err).GetType() == leavingType }

const memoryType = "memory"

// ShortOfMemory refuses a call that has had no effect, and that may well be served in a moment.
func ShortOfMemory(format string, args ...any) *Error {
	e := New(Overloaded, format, args...)
	e.Detail.Type = memoryType
	return e
}

// IsShortOfMemory reports whether err is from ShortOfMemory.
func IsShortOfMemory(err error) bool { return Is(err, Overloaded) && Of(err).GetType() == memoryType }

// Text makes s fit to be a protobuf string.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// InNode records the node at fault.
func (e *Error) InNode(node string) *Error {
	e.Detail.Node = node
	return e
}

// InChannel records the channel at fault.
func (e *Error) InChannel(channel string) *Error {
	e.Detail.Channel = channel
	return e
}

func (e *Error) Error() string { return e.Detail.GetMessage() }

// GRPCStatus gives the nearest gRPC code, with the Error as a detail.
func (e *Error) GRPCStatus() *status.Status {
	plain := status.New(grpcCode(e.Detail.GetCode()), e.Detail.GetMessage())
	if detailed, err := plain.WithDetails(e.Detail); err == nil {
		return detailed
	}
	return plain
}

func grpcCode(code pb.ErrorCode) codes.Code {
	switch code {
	case InvalidArgument, InvalidGraph, InvalidUpdate, ReducerFailed, InvalidRoute, InvalidResume, LimitExceeded:
		return codes.InvalidArgument
	case NotFound:
		return codes.NotFound
	case AlreadyExists:
		return codes.AlreadyExists
	case Overloaded, StoreFull:
		return codes.ResourceExhausted
	case EventsExpired:
		return codes.OutOfRange
	case Unavailable:
		return codes.Unavailable
	case CorruptRecord:
		return codes.DataLoss
	case Internal:
		return codes.Internal
	case Unauthenticated:
		return codes.Unauthenticated
	case PermissionDenied:
		return codes.PermissionDenied
	default:
		return codes.FailedPrecondition
	}
}

// Of gives any error a code: its own, or the nearest to its gRPC status. Of(nil) is nil.
func Of(err error) *pb.Error {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Detail
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return New(Unavailable, "%v", err).Detail
	}
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if found, ok := detail.(*pb.Error); ok {
			return found
		}
	}
	code := Internal
	switch s.Code() {
	case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded:
		code = Unavailable
	case codes.ResourceExhausted:
		code = LimitExceeded
	case codes.Unauthenticated:
		code = Unauthenticated
	case codes.PermissionDenied:
		code = PermissionDenied
	}
	return New(code, "%s", s.Message()).Detail
}

// From turns a pb.Error into a Go error. From(nil) is nil.
func From(detail *pb.Error) error {
	if detail == nil {
		return nil
	}
	return &Error{detail}
}

// Is reports whether err has the code.
func Is(err error, code pb.ErrorCode) bool { return err != nil && Of(err).GetCode() == code }

// TooLarge reports that something has passed the size limit.
func TooLarge(what string, size, limit int) *Error {
	return New(LimitExceeded,
		"%s is %d bytes, over the limit of %d; keep large data outside the state and pass a reference",
		what, size, limit)
}

// BadJSON reports why jsontext.Clean refused something.
func BadJSON(what string, err error) *Error {
	if errors.Is(err, jsontext.ErrTooDeep) {
		return New(LimitExceeded, "%s was refused: %v", what, err)
	}
	return New(InvalidArgument, "%s was refused: %v", what, err)
}

// ErrOutcomeUnknown is tool.ErrOutcomeUnknown, for the errors that stand for it.
var ErrOutcomeUnknown error = New(OutcomeUnknown, "its outcome is unknown")

// ErrDeadlinePassed is graph.ErrDeadlinePassed, likewise.
var ErrDeadlinePassed error = New(DeadlinePassed, "its deadline has passed")

// StandsFor reports whether target is one of those two errors, and has a code.
func StandsFor(target error, code pb.ErrorCode) bool {
	isKnown := errors.Is(target, ErrOutcomeUnknown) || errors.Is(target, ErrDeadlinePassed)
	return isKnown && Is(target, code)
}

// NoSchedule reports that a schedule does not exist.
func NoSchedule(id string) *Error { return New(NotFound, "there is no schedule %.300q", id) }

// NoThread reports that a thread does not exist.
func NoThread(threadID string) error {
	return New(NotFound, "there is no thread %.300q", threadID)
}

// NoRun reports that a run does not exist.
func NoRun(threadID, runID string) error {
	return New(NotFound, "thread %.300q has no run %.60q", threadID, runID)
}

// ThreadExists reports that a thread which is to be created exists.
func ThreadExists(threadID string) error {
	return New(AlreadyExists, "thread %.300q exists already", threadID)
}

// OfTasks gives the error of the first of some tasks that has one, or nil.
func OfTasks(tasks []*pb.TaskState) *pb.Error {
	for _, task := range tasks {
		if task.GetError() != nil {
			return task.GetError()
		}
	}
	return nil
}
