package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// bulkAtOnce is how many threads a bulk command works on at a time.
	bulkAtOnce    = 8
	progressEvery = time.Second
)

//nolint:lll // a struct tag cannot be broken
type bulkFlags struct {
	Status    *string        `enum:"idle,busy,paused,failed" placeholder:"STATUS" help:"Only threads that are idle, busy, paused or failed."`
	Graph     *string        `placeholder:"NAME" help:"Only threads whose latest run is of this graph."`
	Version   *string        `placeholder:"HASH" help:"Only threads on this graph version."`
	Metadata  *string        `placeholder:"JSON" help:"Only threads whose metadata has these keys and values."`
	OlderThan *time.Duration `placeholder:"TIME" help:"Only threads that have not changed for this long."`
	All       bool           `help:"Take every thread of the namespace, in place of a filter."`
	DryRun    bool           `help:"List the threads, and change nothing."`
}

// filter refuses a flag that is empty, as an unset shell variable leaves it, since that would widen the filter.
func (f bulkFlags) filter(s *session) (client.ThreadFilter, error) {
	given := threadFilterFlags{Status: f.Status}
	hasFilter := f.Status != nil || f.OlderThan != nil
	for _, flag := range []struct {
		name     string
		from, to *string
	}{
		{"--graph", f.Graph, &given.Graph},
		{"--version", f.Version, &given.Version},
		{"--metadata", f.Metadata, &given.Metadata},
	} {
		if flag.from == nil {
			continue
		}
		if *flag.from == "" {
			return client.ThreadFilter{}, usagef("%s is empty", flag.name)
		}
		*flag.to = *flag.from
		hasFilter = true
	}
	filter, err := given.filter(s)
	switch {
	case err != nil:
		return filter, err
	case f.Metadata != nil && len(filter.Metadata) == 0:
		return filter, usagef("--metadata has no keys, so it would match every thread")
	case f.OlderThan != nil && *f.OlderThan <= 0:
		return filter, usagef("--older-than must be more than 0")
	case hasFilter && f.All:
		return filter, usagef("--all and a filter exclude each other")
	case !hasFilter && !f.All:
		return filter, usagef("give a filter, or --all for every thread in %s", s.namespaceInWords())
	}
	return filter, nil
}

// bulkAction is what is done to each thread.
type bulkAction struct {
	// verb is as in "cancel", and done as in "cancelled".
	verb, done string
	// list, if set, takes the place of Client.Threads.
	list func(context.Context, client.ThreadFilter) iter.Seq2[*pb.Thread, error]
	// takes, if set, narrows the filter.
	takes func(*pb.Thread) bool
	// do is given the thread as it was listed. It returns a skip for one that it leaves alone.
	do func(ctx context.Context, listed *pb.Thread) error
}

// skip is why a thread was left alone.
type skip string

func (s skip) Error() string { return string(s) }

// apply lists all the threads first, so that one which the action changes is not found again.
func (f bulkFlags) apply(ctx context.Context, s *session, filter client.ThreadFilter, action bulkAction) error {
	var threads []*pb.Thread
	now := time.Now()
	if action.list == nil {
		action.list = s.mesh.Threads
	}
	for t, err := range action.list(ctx, filter) {
		if err != nil {
			return err
		}
		if f.OlderThan != nil && now.Sub(t.GetUpdatedAt().AsTime()) < *f.OlderThan {
			continue
		}
		if action.takes != nil && !action.takes(t) {
			continue
		}
		if !f.DryRun && f.Metadata == nil {
			t.Metadata = nil // it may be large, and is neither shown nor compared
		}
		threads = append(threads, t)
	}
	if !f.DryRun {
		return action.onEach(ctx, s, threads)
	}
	err := threadListing.print(s, func(yield func(*pb.Thread, error) bool) {
		for _, t := range threads {
			if !yield(t, nil) {
				return
			}
		}
	}, noLimit)
	s.note("Nothing has changed. Threads that this would %s: %d.", action.verb, len(threads))
	return err
}

type bulkOutcome struct {
	thread string
	err    error
}

// onEach goes on past a thread that fails, unless the others would fail in the same way.
func (a bulkAction) onEach(ctx context.Context, s *session, threads []*pb.Thread) error {
	outcomes := make(chan bulkOutcome)
	var fatal error
	go func() {
		defer close(outcomes)
		group, going := errgroup.WithContext(ctx)
		group.SetLimit(bulkAtOnce)
		for _, t := range threads {
			group.Go(func() error {
				if going.Err() != nil {
					return going.Err()
				}
				err := a.do(ctx, t)
				if ctx.Err() != nil || stopsAll(err) {
					return cmp.Or(err, ctx.Err())
				}
				outcomes <- bulkOutcome{t.GetId(), err}
				return nil
			})
		}
		fatal = group.Wait()
	}()
	tally := &bulkTally{session: s, done: a.done, total: len(threads), shownAt: time.Now()}
	for outcome := range outcomes {
		tally.add(outcome)
	}
	tally.show()
	if fatal == nil && tally.failed > 0 {
		return exitFailed
	}
	return fatal
}

func stopsAll(err error) bool {
	code := client.Code(err)
	return code == fault.Unauthenticated || code == fault.PermissionDenied || code == fault.Unavailable
}

// bulkTally prints what has become of each thread, and how far the command has come.
type bulkTally struct {
	*session
	done                              string
	total, succeeded, skipped, failed int
	shownAt                           time.Time
}

func (t *bulkTally) add(o bulkOutcome) {
	_, isSkip := errors.AsType[skip](o.err)
	switch {
	case o.err == nil:
		t.succeeded++
		t.confirm(map[string]any{"thread": o.thread, "outcome": t.done}, "%s: %s", o.thread, t.done)
	case isSkip:
		t.skipped++
		t.explain(o, "skipped")
	default:
		t.failed++
		t.explain(o, "failed")
	}
	if time.Since(t.shownAt) >= progressEvery {
		t.show()
	}
}

func (t *bulkTally) explain(o bulkOutcome, outcome string) {
	result := map[string]any{"thread": o.thread, "outcome": outcome, "reason": o.err.Error()}
	t.confirm(result, "%s: %s, since %v", o.thread, outcome, o.err)
}

func (t *bulkTally) show() {
	t.shownAt = time.Now()
	t.note("%d of %d: %d %s, %d skipped, %d failed.",
		t.succeeded+t.skipped+t.failed, t.total, t.succeeded, t.done, t.skipped, t.failed)
}
