// Package agentserver has the rules of LangGraph's server that hold outside the HTTP API too: how a run reads in a
// webhook, and how a schedule's run gets its assistant's settings.
package agentserver

import (
	"cmp"
	"encoding/json"
	"go/token"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var defaultIDs = uuid.MustParse("6ba7b821-9dad-11d1-80b4-00c04fd430c8")

// DefaultID is the id of a graph's own assistant.
func DefaultID(graph string) string { return uuid.NewSHA1(defaultIDs, []byte(graph)).String() }

// Run is a run as LangGraph's clients see it.
type Run struct {
	RunID             string    `json:"run_id"`
	ThreadID          string    `json:"thread_id"`
	AssistantID       string    `json:"assistant_id"`
	Status            string    `json:"status" jsonschema:"enum=pending,enum=running,enum=success,enum=error,enum=interrupted"` //nolint:lll // a tag cannot be broken
	Metadata          Dict      `json:"metadata"`
	MultitaskStrategy string    `json:"multitask_strategy"`
	CreatedAt         time.Time `json:"created_at"`
	UpdatedAt         time.Time `json:"updated_at"`

	Usage []ModelUsage `json:"usage,omitempty"`
}

// Note is what a run keeps of its request, for whoever reads it later.
type Note struct {
	Assistant string   `json:"assistant_id"`
	Strategy  string   `json:"multitask_strategy"`
	Modes     []string `json:"stream_mode,omitempty"`
	Subgraphs bool     `json:"stream_subgraphs,omitempty"`
	Answered  []string `json:"answered,omitempty"`
	// HasInput is false for a run that continues the thread.
	HasInput bool `json:"input,omitempty"`
}

// NoteOf is empty for a run that was started by gRPC.
func NoteOf(r *pb.Run) (n Note) {
	_ = json.Unmarshal(r.GetNote(), &n) // another program's note says nothing to this one
	return n
}

var statuses = map[pb.RunStatus]string{
	pb.RunStatus_RUN_STATUS_QUEUED:      "pending",
	pb.RunStatus_RUN_STATUS_RUNNING:     "running",
	pb.RunStatus_RUN_STATUS_FAILED:      "error",
	pb.RunStatus_RUN_STATUS_SUCCEEDED:   "success",
	pb.RunStatus_RUN_STATUS_PAUSED:      "success",
	pb.RunStatus_RUN_STATUS_CANCELLED:   "interrupted",
	pb.RunStatus_RUN_STATUS_ROLLED_BACK: "interrupted",
}

// ErrorOf also counts a run as failed if it has paused again because an answer did not fit. It may give nil.
func ErrorOf(r *pb.Run) *pb.Error { return cmp.Or(r.GetError(), resume.Refusal(r.GetInterrupts())) }

// StatusOf names a run's status.
func StatusOf(r *pb.Run) string {
	if resume.Refusal(r.GetInterrupts()) != nil {
		return "error"
	}
	return statuses[r.GetStatus()]
}

// RunOf shows a run.
func RunOf(r *pb.Run) Run {
	kept := NoteOf(r)
	return Run{
		RunID:             r.GetId(),
		ThreadID:          r.GetThreadId(),
		AssistantID:       cmp.Or(kept.Assistant, DefaultID(r.GetGraph())),
		Status:            StatusOf(r),
		Metadata:          r.GetMetadata(),
		MultitaskStrategy: cmp.Or(kept.Strategy, "enqueue"),
		CreatedAt:         r.GetCreatedAt().AsTime(),
		UpdatedAt:         cmp.Or(r.GetEndedAt(), r.GetCreatedAt()).AsTime(),
		Usage:             UsageOf(r.GetUsage()),
	}
}

// Failure is why a run failed.
type Failure struct {
	Error   string `json:"error"`
	Message string `json:"message"`
}

func (f Failure) String() string { return f.Error + ": " + f.Message }

// exceptions names what LangGraph raises for the same fault.
var exceptions = map[pb.ErrorCode]string{
	fault.RecursionLimit: "GraphRecursionError",
	fault.InvalidUpdate:  "InvalidUpdateError",
	fault.EmptyInput:     "EmptyInputError",
	fault.Timeout:        "TimeoutError",
	fault.DeadlinePassed: "TimeoutError",
	fault.Cancelled:      "CancelledError",
	fault.ReducerFailed:  "ValueError",
}

// FailureOf shows an error.
func FailureOf(err *pb.Error) Failure {
	kind := err.GetType()[strings.LastIndex(err.GetType(), ".")+1:]
	if !token.IsExported(kind) {
		kind = "" // such as Go's errorString, which tells a client nothing
	}
	return Failure{cmp.Or(exceptions[err.GetCode()], kind, "Error"), PublicText(err)}
}

// PublicText is what an end user may read of an error.
func PublicText(err *pb.Error) string { return cmp.Or(err.GetPublicMessage(), err.GetMessage()) }
