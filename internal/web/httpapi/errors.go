package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"net/http"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// refusal is an error that has no code in the gRPC API.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func unsupported(feature string) error {
	return &refusal{http.StatusNotImplemented, "Stepmesh does not support " + feature}
}

// refuseIfSet is for options, by name, whose silent loss would mislead.
func refuseIfSet(options map[string]raw) error {
	for name, value := range options {
		if present(value) && !slices.Contains([]string{"0", `""`, "[]", "{}", "false"}, string(value)) {
			return unsupported(fmt.Sprintf("the option %q", name))
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format, args...)
}

// statuses has the codes that do not mean a bad request.
var statuses = map[pb.ErrorCode]int{
	fault.NotFound:         http.StatusNotFound,
	fault.EventsExpired:    http.StatusNotFound,
	fault.AlreadyExists:    http.StatusConflict,
	fault.ThreadBusy:       http.StatusConflict,
	fault.VersionRetired:   http.StatusConflict,
	fault.Unauthenticated:  http.StatusUnauthorized,
	fault.PermissionDenied: http.StatusForbidden,
	fault.Overloaded:       http.StatusTooManyRequests,
	fault.Unavailable:      http.StatusServiceUnavailable,
	fault.StoreFull:        http.StatusInsufficientStorage,
	fault.Internal:         http.StatusInternalServerError,
	fault.CorruptRecord:    http.StatusInternalServerError,
}

// advice rewords what the coordinator tells its gRPC clients to set.
var advice = strings.NewReplacer(
	"set STEPMESH_TOKEN or STEPMESH_TOKEN_FILE", "send it as x-api-key, or as Authorization: Bearer",
	"set STEPMESH_NAMESPACE", "leave out the header "+namespaceHeader,
)

func statusOf(err error) (status int, message string) {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own.status, own.message
	}
	if denied, ok := errors.AsType[*hooks.Denied](err); ok {
		status = int(denied.GetStatus())
		if status < 400 || status > 599 {
			status = http.StatusForbidden
		}
		return status, denied.GetMessage()
	}
	detail := fault.Of(err)
	status = cmp.Or(statuses[detail.GetCode()], http.StatusUnprocessableEntity)
	return status, advice.Replace(detail.GetMessage())
}

func writeError(w http.ResponseWriter, err error) {
	status, message := statusOf(err)
	if denied, ok := errors.AsType[*hooks.Denied](err); ok {
		copyHeaders(w.Header(), hookhost.HeaderOf(denied.GetHeaders()))
	} else if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	webguard.Refuse(w, status, message)
}

// failure is why a run failed.
type failure struct {
	Error   string `json:"error"`
	Message string `json:"message"`
}

// exceptions names what LangGraph raises for the same fault.
var exceptions = map[pb.ErrorCode]string{
	fault.RecursionLimit: "GraphRecursionError",
	fault.InvalidUpdate:  "InvalidUpdateError",
	fault.EmptyInput:     "EmptyInputError",
	fault.Timeout:        "TimeoutError",
	fault.Cancelled:      "CancelledError",
	fault.ReducerFailed:  "ValueError",
}

func failureOf(err *pb.Error) failure {
	kind := err.GetType()[strings.LastIndex(err.GetType(), ".")+1:]
	if !token.IsExported(kind) {
		kind = "" // such as Go's errorString, which tells a client nothing
	}
	return failure{cmp.Or(exceptions[err.GetCode()], kind, "Error"), publicText(err)}
}

// failureOrNull is for a member that is null when nothing has failed.
func failureOrNull(err *pb.Error) *failure {
	if err == nil {
		return nil
	}
	return new(failureOf(err))
}

// publicText is what an end user may read of an error.
func publicText(err *pb.Error) string { return cmp.Or(err.GetPublicMessage(), err.GetMessage()) }
