package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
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

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format, args...)
}

// statuses has the codes that do not mean a bad request.
var statuses = map[pb.ErrorCode]int{
	fault.NotFound:         http.StatusNotFound,
	fault.EventsExpired:    http.StatusNotFound,
	fault.AlreadyExists:    http.StatusConflict,
	fault.ThreadBusy:       http.StatusConflict,
	fault.Stale:            http.StatusConflict,
	fault.DeadlinePassed:   http.StatusConflict,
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

type failure = agentserver.Failure

// failureOrNull is for a member that is null when nothing has failed.
func failureOrNull(err *pb.Error) *failure {
	if err == nil {
		return nil
	}
	return new(agentserver.FailureOf(err))
}
