package client

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Request describes a run. With no Input, Resume, Answers, Update or Goto, it continues the thread.
type Request struct {
	// Graph may be left out when the thread has run before.
	Graph string
	// Version picks one of the graph's versions, in place of the current one or the thread's own.
	Version string
	// Thread is any text. Without one the run gets a temporary thread, which cannot be resumed.
	Thread string

	// Input is a struct, a map, a graph.Update or a json.RawMessage. A struct writes every field
	// that encoding/json gives a value other than null, so tag those to leave alone `omitzero`.
	Input any
	// Resume answers the only pending interrupt.
	Resume any
	// Answers answers interrupts by id.
	Answers map[string]any
	// Update, in the same forms as Input, is reduced into the state before pending tasks run.
	Update any
	// Goto adds tasks to the pending ones.
	Goto graph.Next
	// Checkpoint replays from an earlier checkpoint, on a new branch.
	Checkpoint *pb.CheckpointRef

	// IfUnchanged is the stamp of the state that the request was made for, or the id of its checkpoint. If
	// the thread has changed since, the run is refused with ERROR_CODE_STALE.
	IfUnchanged string
	// Decider names who answers or resumes. History keeps it, beside the name of the token.
	Decider string
	// KeepPause has new input stay queued while the thread is paused, so that it drops no question.
	KeepPause bool
	// KeepSettings has new input take the settings of the run before it, as a continuation does.
	KeepSettings bool

	// Context is what nodes read with graph.RunContext.
	Context any
	// Metadata is kept with the run.
	Metadata map[string]any
	// RecursionLimit replaces the graph's own, unless it is 0.
	RecursionLimit uint32
	// TokenBudget fails a run that must go on after its models have used this many tokens, unless it is 0.
	TokenBudget uint64
	// MaxConcurrency limits the tasks that run at once over all workers, unless it is 0.
	MaxConcurrency uint32
	// InterruptBefore and InterruptAfter replace the graph's own breakpoints.
	InterruptBefore, InterruptAfter []string
	// OwnSettings makes a continuation take nothing from the run that it continues. Otherwise it has
	// that run's context, limits, breakpoints, timeouts, webhook and priority, where it gives none.
	OwnSettings bool
	// Timeout fails the run if it has not ended or paused this long after it began, unless it is 0.
	Timeout time.Duration
	// QuestionDeadline is for each question that has none of its own, unless it is the zero value.
	QuestionDeadline graph.Deadline
	// Webhook is a URL that gets a POST when the run ends or pauses.
	Webhook string
	// Priority puts the run's tasks ahead of others that wait for the same limit, or behind them.
	Priority int32
	// Delay has the run join its thread's queue only after this long.
	Delay time.Duration
	// IfBusy says what to do if the thread has an active run.
	IfBusy Strategy
	// IdempotencyKey makes a repeat of this request join the first run.
	IdempotencyKey string
	// Modes are the kinds of event to record. If empty, Start records all, Stream records
	// Values, and Invoke records none.
	Modes []Mode
	// Subgraphs records the events of subgraphs too.
	Subgraphs bool
	// CancelOnDisconnect cancels the run if Invoke or Stream goes away.
	CancelOnDisconnect bool
}

// Strategy is what a new run does on a busy thread. By default, one that brings input or answers
// by id is enqueued, and any other is rejected.
type Strategy = pb.BusyStrategy

// The strategies.
const (
	Reject    = pb.BusyStrategy_BUSY_STRATEGY_REJECT
	Enqueue   = pb.BusyStrategy_BUSY_STRATEGY_ENQUEUE
	Interrupt = pb.BusyStrategy_BUSY_STRATEGY_INTERRUPT
	Rollback  = pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK
)

// Mode is a kind of event.
type Mode = pb.StreamMode

// The modes.
const (
	Values      = pb.StreamMode_STREAM_MODE_VALUES
	Updates     = pb.StreamMode_STREAM_MODE_UPDATES
	Messages    = pb.StreamMode_STREAM_MODE_MESSAGES
	Custom      = pb.StreamMode_STREAM_MODE_CUSTOM
	Tasks       = pb.StreamMode_STREAM_MODE_TASKS
	Checkpoints = pb.StreamMode_STREAM_MODE_CHECKPOINTS
	Debug       = pb.StreamMode_STREAM_MODE_DEBUG
)

// encoder remembers its first error.
type encoder struct{ err error }

// value encodes v, or gives nothing for nil. Text that is JSON already goes as it is, for the
// coordinator to check.
func (e *encoder) value(what string, v any) []byte {
	if raw, isRaw := v.(json.RawMessage); isRaw || v == nil {
		return raw
	}
	text, err := jsontext.Marshal(v)
	if err != nil && e.err == nil {
		e.err = toError(fault.New(fault.InvalidArgument, "%s cannot be encoded: %v", what, err).Detail)
	}
	return text
}

// writes encodes values for channels. A struct's nil fields are not written.
func (e *encoder) writes(what string, v any) []byte {
	text := e.value(what, v)
	if len(text) == 0 || text[0] != '{' || reflect.Indirect(reflect.ValueOf(v)).Kind() != reflect.Struct {
		return text
	}
	isNull := func(m jsontext.Member) bool { return string(m.Value) == "null" }
	members := slices.DeleteFunc(jsontext.Members(text), isNull)
	return jsontext.Object(members...)
}

// targets splits the nodes that are named from the Sends.
func (e *encoder) targets(next graph.Next) (named []string, sends []*pb.Send) {
	for _, target := range next {
		if target.Arg == nil {
			named = append(named, target.Node)
		} else {
			sends = append(sends, &pb.Send{Node: target.Node, Arg: e.value("the argument of a Send", target.Arg)})
		}
	}
	return named, sends
}

func (e *encoder) metadata(metadata map[string]any) []byte {
	if metadata == nil {
		return nil
	}
	return e.value("the metadata", metadata)
}

func unlessZero(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

func deciderNamed(name string) *pb.Decider {
	if name == "" {
		return nil
	}
	return &pb.Decider{Name: name}
}

func (r Request) encode() (*pb.RunRequest, error) {
	var e encoder
	request := &pb.RunRequest{
		Graph:           r.Graph,
		ThreadId:        r.Thread,
		Input:           e.writes("the input", r.Input),
		Checkpoint:      r.Checkpoint,
		Context:         e.value("the context", r.Context),
		Metadata:        e.metadata(r.Metadata),
		RecursionLimit:  r.RecursionLimit,
		TokenBudget:     r.TokenBudget,
		MaxConcurrency:  r.MaxConcurrency,
		InterruptBefore: r.InterruptBefore,
		InterruptAfter:  r.InterruptAfter,
		IfBusy:          r.IfBusy,
		OwnSettings:     r.OwnSettings,
		Version:         r.Version,
		IfUnchanged:     r.IfUnchanged,
		Decider:         deciderNamed(r.Decider),
		KeepPause:       r.KeepPause,
		KeepSettings:    r.KeepSettings,
		// With a key, the request can be repeated when its answer is lost.
		IdempotencyKey:  cmp.Or(r.IdempotencyKey, rand.Text()),
		StreamModes:     r.Modes,
		StreamSubgraphs: r.Subgraphs,
		Timeout:         unlessZero(r.Timeout),
		Delay:           unlessZero(r.Delay),
		Webhook:         r.Webhook,
		Priority:        r.Priority,
	}
	if deadline := r.QuestionDeadline; deadline.After != 0 || deadline.Default != nil {
		request.QuestionTimeout = &pb.QuestionTimeout{
			After:         durationpb.New(deadline.After),
			DefaultAnswer: e.value("the default answer", deadline.Default),
		}
	}
	if r.Resume == nil && r.Answers == nil && r.Update == nil && len(r.Goto) == 0 {
		return request, e.err
	}
	command := &pb.Command{Resume: e.value("the answer", r.Resume), Update: e.writes("the update", r.Update)}
	for _, id := range slices.Sorted(maps.Keys(r.Answers)) {
		command.Answers = append(command.Answers, &pb.Answer{
			InterruptId: id,
			Value:       e.value("an answer", new(r.Answers[id])),
		})
	}
	command.Goto, command.Sends = e.targets(r.Goto)
	request.Command = command
	return request, e.err
}
