package workload

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
)

// state serves every graph. A write that is lost, repeated or merged out of order changes it.
type state struct {
	Seed     int             `json:"seed"`
	Rounds   int             `json:"rounds" reducer:"sum"`
	Trail    []string        `json:"trail" reducer:"append"`
	Digest   uint32          `json:"digest" reducer:"fold"`
	Messages []graph.Message `json:"messages" reducer:"messages"`
}

func fold(old, write uint32) (uint32, error) { return old*31 + write, nil }

func hash(parts ...any) uint32 { return crc32.ChecksumIEEE(fmt.Appendln(nil, parts...)) }

// Tick is the custom event that every execution emits, numbered from 1 to Of.
type Tick struct{ N, Of int }

var (
	errFlaky  = errors.New("the first attempt always fails")
	errAsleep = fmt.Errorf("asleep: %w", graph.ErrPaused)
	retried   = graph.Retry(graph.RetryPolicy{InitialInterval: 20 * time.Millisecond})
)

// recorded wraps an author's function so that it is in the ledger, emits ticks and takes time.
func recorded[In, Out any](
	book *ledger.Writer,
	run func(context.Context, In) (Out, error),
) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		info := graph.Info(ctx)
		end, err := book.Start(ledger.Execution{
			Thread:  info.ThreadID,
			Run:     info.RunID,
			Task:    info.TaskID,
			Node:    info.Node,
			NS:      info.CheckpointNS,
			Step:    info.Step,
			Attempt: info.Attempt,
		})
		if err != nil {
			return out, graph.Permanent(err)
		}
		err = takeTime(ctx, info)
		if err == nil {
			out, err = run(ctx, in)
		}
		if unrecorded := end(outcomeOf(err)); unrecorded != nil {
			return out, graph.Permanent(unrecorded)
		}
		return out, err
	}
}

func outcomeOf(err error) ledger.Outcome {
	switch {
	case err == nil:
		return ledger.Done
	case errors.Is(err, errAsleep):
		return ledger.Slept
	case errors.Is(err, graph.ErrPaused):
		return ledger.Asked
	}
	return ledger.Failed
}

// takeTime lasts long enough for faults to find tasks half done. A few tasks outlast a lease, and stream their ticks at
// the pace of a model's tokens.
func takeTime(ctx context.Context, info graph.TaskInfo) error {
	ticks := 2
	luck := hash(info.TaskID)
	duration := time.Duration(luck%80) * time.Millisecond
	if luck%101 == 0 {
		ticks = 60
		duration = 1500 * time.Millisecond
	}
	for n := 1; n <= ticks; n++ {
		if err := graph.Emit(ctx, Tick{n, ticks}); err != nil {
			return err
		}
		if !rpc.Sleep(ctx, duration/time.Duration(ticks)) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// note leaves the running node's mark on the state.
func note(ctx context.Context, detail ...any) graph.Update {
	s := graph.Fields[state]()
	mark := fmt.Sprint(graph.Info(ctx).Node, detail)
	return graph.Update{graph.Set(&s.Rounds, 1), graph.Set(&s.Trail, []string{mark})}
}

// plain writes something that depends on all that it was given.
func plain(ctx context.Context, s *state) (graph.Update, error) {
	return note(ctx, hash(s.Seed, s.Rounds, s.Trail, s.Digest)), nil
}

// folding also needs the author's reducer, and so a worker for the merge.
func folding(ctx context.Context, s *state) (graph.Update, error) {
	seen := hash(s.Seed, s.Rounds, s.Trail, s.Digest)
	return append(note(ctx, seen), graph.Set(&s.Digest, seen)), nil
}

func flaky(ctx context.Context, s *state) (graph.Update, error) {
	if graph.Info(ctx).Attempt == 1 {
		return nil, errFlaky
	}
	return plain(ctx, s)
}

func sleepy(ctx context.Context, s *state) (graph.Update, error) {
	switch err := graph.Sleep(ctx, 100*time.Millisecond); {
	case errors.Is(err, graph.ErrPaused):
		return nil, errAsleep
	case err != nil:
		return nil, err
	}
	return plain(ctx, s)
}

// asking interrupts once for each question.
func asking(questions ...string) nodeFunc {
	return func(ctx context.Context, _ *state) (graph.Update, error) {
		var answers []any
		for _, question := range questions {
			answer, err := graph.Interrupt[string](ctx, question)
			if err != nil {
				return nil, err
			}
			answers = append(answers, answer)
		}
		return note(ctx, answers...), nil
	}
}

// replying answers the last message, and trims the chat to a fixed length.
func replying(ctx context.Context, s *state) (graph.Update, error) {
	const kept = 4
	last := s.Messages[len(s.Messages)-1]
	writes := []graph.Message{{
		ID:      "re-" + last.ID,
		Role:    "assistant",
		Content: fmt.Sprint(hash(last.Content, len(s.Messages)), last.Content),
	}}
	for _, old := range s.Messages[:max(0, len(s.Messages)+1-kept)] {
		writes = append(writes, graph.RemoveMessage(old.ID))
	}
	return graph.Update{graph.Set(&s.Messages, writes), graph.Set(&s.Rounds, 1)}, context.Cause(ctx)
}

// product is a called task's result. It names the task, so that the caller can record whose it got.
type product struct {
	Task  string
	Value uint32
}

func compute(ctx context.Context, n int) (product, error) {
	info := graph.Info(ctx)
	if n%3 == 0 && info.Attempt == 1 {
		return product{}, errFlaky
	}
	return product{info.TaskID, hash(n)}, nil
}

// calling makes several calls at once, and then goes on as next does.
func calling(book *ledger.Writer, task *graph.Task[int, product], calls int, next nodeFunc) nodeFunc {
	return func(ctx context.Context, s *state) (graph.Update, error) {
		futures := make([]graph.Future[product], calls)
		for i := range futures {
			futures[i] = task.Call(ctx, s.Seed+i)
		}
		for _, future := range futures {
			made, err := future.Get(ctx)
			if err == nil {
				err = book.Received(graph.Info(ctx).ThreadID, made.Task)
			}
			if err != nil {
				return nil, err
			}
			s.Digest = hash(s.Digest, made.Value)
		}
		return next(ctx, s)
	}
}

func delegating(ctx context.Context, s *state) (graph.Update, error) {
	inner, err := graph.CallGraph[state](ctx, Loop, map[string]int{"seed": s.Seed}).Get(ctx)
	return note(ctx, inner.Digest), err
}
