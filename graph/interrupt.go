package graph

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ErrPaused means that the task must stop here, for an answer or for a sleep, and will run again
// from the top. Return it, wrapped or not. It is not a failure, and is never retried.
var ErrPaused = errors.New("the task is paused")

// Interrupt asks a question and pauses the run. The first time, it returns [ErrPaused]. When the
// thread is resumed the node runs again from the top, and Interrupt returns the answer. Several
// questions in one node are told apart by their order, which must not vary.
func Interrupt[Answer any](ctx context.Context, question any, deadline ...Deadline) (Answer, error) {
	anyFits := func([]byte) bool { return true }
	return interrupt[Answer](ctx, question, schemaOf(reflect.TypeFor[Answer]()), anyFits, deadline)
}

// InterruptWithSchema is [Interrupt] for an answer that must also fit a JSON Schema. Any other
// is refused, and the thread stays paused.
func InterruptWithSchema[Answer any](
	ctx context.Context, question any, schema json.RawMessage, deadline ...Deadline,
) (Answer, error) {
	compiled, err := spec.CompileSchema(schema)
	if err != nil {
		return *new(Answer), Permanent(fmt.Errorf("the schema of an interrupt's answer: %w", err))
	}
	fits := func(given []byte) bool { return spec.Fit(compiled, given) == nil }
	return interrupt[Answer](ctx, question, schema, fits, deadline)
}

// Deadline has a question lapse unless it is answered in time. The thread then goes on by itself, and
// refuses a late answer. A question takes at most one.
type Deadline struct {
	// After counts from when the question is first asked.
	After time.Duration
	// Default is then the answer. If it is nil, the question gives [ErrDeadlinePassed].
	Default any
}

func timeoutOf(deadlines []Deadline) (timeout *pb.QuestionTimeout, err error) {
	if len(deadlines) == 0 {
		return nil, nil
	}
	if len(deadlines) > 1 {
		return nil, errors.New("there is more than one")
	}
	timeout = &pb.QuestionTimeout{After: durationpb.New(deadlines[0].After)}
	if deadlines[0].Default != nil {
		timeout.DefaultAnswer, err = jsontext.Marshal(deadlines[0].Default)
	}
	return timeout, err
}

func interrupt[Answer any](
	ctx context.Context, question any, schema []byte, fits func([]byte) bool, deadlines []Deadline,
) (Answer, error) {
	var none Answer
	x, err := current(ctx)
	if err != nil {
		return none, err
	}
	node := cmp.Or(x.task.GetFormerNode(), x.task.GetNode())
	x.mu.Lock()
	hash := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", x.task.ID, node, x.questions))
	x.questions++
	x.mu.Unlock()
	id := hex.EncodeToString(hash[:16])
	given, err := x.answerTo(ctx, id)
	if err != nil {
		return none, err
	}
	// An answer that does not fit must not wedge the thread, so the question is asked again.
	if given != nil && fits(given) {
		var answer Answer
		if err := json.Unmarshal(given, &answer); err == nil {
			return answer, nil
		}
	}
	text, err := jsontext.Marshal(question)
	if err != nil {
		return none, Permanent(fmt.Errorf("an interrupt's value cannot be encoded: %w", err))
	}
	timeout, err := timeoutOf(deadlines)
	if err != nil {
		return none, Permanent(fmt.Errorf("an interrupt's deadline: %w", err))
	}
	x.pause(&pb.Interrupt{Id: id, Value: text, AnswerSchema: schema, Timeout: timeout})
	return none, ErrPaused
}

func (x *execution) answerTo(ctx context.Context, id string) ([]byte, error) {
	for _, answer := range slices.Backward(x.task.GetAnswers()) {
		if answer.GetInterruptId() != id {
			continue
		}
		if answer.GetLapsed() && len(answer.GetValue()) == 0 {
			return nil, fmt.Errorf("a question had no answer in time: %w", ErrDeadlinePassed)
		}
		return answer.GetValue(), nil
	}
	if !x.task.GetSpareAnswer() {
		return nil, nil
	}
	reply, err := x.Ask(ctx, &pb.Request{Kind: &pb.Request_TakeAnswer{TakeAnswer: id}})
	return reply.GetValue(), err
}

func (x *execution) pause(interrupts ...*pb.Interrupt) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.paused = true
	for _, interrupt := range interrupts {
		sameID := func(known *pb.Interrupt) bool { return known.GetId() == interrupt.GetId() }
		if !slices.ContainsFunc(x.interrupts, sameID) {
			x.interrupts = append(x.interrupts, interrupt)
		}
	}
}
