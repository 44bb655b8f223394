package graph

import (
	"context"
	"strconv"
)

// attemptMark comes between the key of a call's first attempt and the number of a later one.
const attemptMark = "\x1e"

// toolAttempts holds the calls that were started with one context, by the key that equal calls have in common. Their
// caller's lock guards it.
type toolAttempts map[string]*attempts

type attempts struct {
	firstKey string
	count    int
}

type toolAttemptsKey struct{ tool string }

// WithToolAttempts is for code that retries a hosted tool itself, since it must see each failure. The calls of that
// tool which are started with the returned context, and have equal arguments, count as attempts of one call. Each one
// runs, and all have the idempotency key of the first. If ctx already has this for the tool, its attempts go on.
func WithToolAttempts(ctx context.Context, tool string) context.Context {
	if attemptsAt(ctx, tool) != nil {
		return ctx
	}
	return context.WithValue(ctx, toolAttemptsKey{tool}, toolAttempts{})
}

// attemptsAt is nil unless the calls of a tool are attempts.
func attemptsAt(ctx context.Context, tool string) toolAttempts {
	found, _ := ctx.Value(toolAttemptsKey{tool}).(toolAttempts)
	return found
}

// next counts a further attempt, and gives its key.
func (a *attempts) next() string {
	a.count++
	return a.firstKey + attemptMark + strconv.Itoa(a.count)
}
