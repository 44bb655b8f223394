package graph

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/stepmesh/stepmesh/internal/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ErrPaused means that the task must stop here, for an answer or for a sleep, and will run again
// from the top. Return it, wrapped or not. It is not a failure, and is never retried.
var ErrPaused = errors.New("the task is paused")

// Interrupt asks a question and pauses the run. The first time, it returns [ErrPaused]. When the
// thread is resumed the node runs again from the top, and Interrupt returns the answer. Several
// questions in one node are told apart by their order, which must not vary.
func Interrupt[Answer any](ctx context.Context, question any) (Answer, error) {
	var none Answer
	x, err := current(ctx)
	if err != nil {
		return none, err
	}
	x.mu.Lock()
	hash := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", x.task.ID, x.task.GetNode(), x.questions))
	x.questions++
	x.mu.Unlock()
	id := hex.EncodeToString(hash[:16])
	given, err := x.answerTo(ctx, id)
	if err != nil {
		return none, err
	}
	// An answer that does not fit must not wedge the thread, so the question is asked again.
	if answer := new(Answer); given != nil && json.Unmarshal(given, answer) == nil {
		return *answer, nil
	}
	text, err := jsontext.Marshal(question)
	if err != nil {
		return none, Permanent(fmt.Errorf("an interrupt's value cannot be encoded: %w", err))
	}
	x.pause(&pb.Interrupt{Id: id, Value: text, AnswerSchema: schemaOf(reflect.TypeFor[Answer](), true)})
	return none, ErrPaused
}

func (x *execution) answerTo(ctx context.Context, id string) ([]byte, error) {
	for _, answer := range slices.Backward(x.task.GetAnswers()) {
		if answer.GetInterruptId() == id {
			return answer.GetValue(), nil
		}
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
		if !slices.ContainsFunc(x.interrupts, func(known *pb.Interrupt) bool { return known.GetId() == interrupt.GetId() }) {
			x.interrupts = append(x.interrupts, interrupt)
		}
	}
}
