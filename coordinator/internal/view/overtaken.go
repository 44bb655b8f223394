package view

import (
	"cmp"
	"context"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// A reader holds no lock, so a prune, a rollback or a deletion may overtake it. It then misses what the records that it
// has read refer to, though nothing is damaged.

// maxRereads ends the reading of a damaged thread that keeps changing, and so misses another record each time.
const maxRereads = 5

// rereading reads again for as long as the failure may come from being overtaken. A record is never deleted before
// those that refer to it, so only damage gives the same failure twice.
func rereading[T any](r *Reader, read func() (T, error)) (T, error) {
	result, err := read()
	for range maxRereads {
		if !fault.Is(err, fault.CorruptRecord) && !fault.Is(err, fault.NotFound) {
			break
		}
		earlier := err
		r.loader = r.thread.Loader()
		result, err = read()
		if err != nil && err.Error() == earlier.Error() {
			break
		}
	}
	return result, err
}

// blame says that a run's events have expired, if that is why the values which they refer to cannot be loaded.
func (f *Feed) blame(ctx context.Context, failure error) error {
	if !fault.Is(failure, fault.CorruptRecord) {
		return failure
	}
	marks, err := f.Thread.Get(ctx, records.ReplayKey(f.RunID))
	if err != nil || len(marks) > 0 {
		return cmp.Or(err, failure)
	}
	return f.errExpired()
}
