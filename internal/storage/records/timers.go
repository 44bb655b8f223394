package records

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// TimerTable lists, in each partition, the jobs that must be done on time: deadlines, delays, ticks and webhooks. It
// has the keys and the records of DueTable. It is apart because a coordinator of format 1 deletes the jobs there that
// it does not know, and because no backlog of expiries should hold a timer up.
const TimerTable = "_timers"

// MoveTimer moves a job's timer from one time to another. Both are in Unix nanoseconds, and 0 means no timer.
func MoveTimer(job *recordpb.Due, from, to int64) (mutations []*pb.Mutation) {
	if from != 0 && from != to {
		mutations = append(mutations, Delete(TimerTable, Key(dueKey(from, job))))
	}
	if to != 0 && from != to {
		mutations = append(mutations, Insert(TimerTable, dueKey(to, job), Encode(job)))
	}
	return mutations
}

// TimerAt is when a thread must next start a run by itself, in Unix nanoseconds, or 0. A question's deadline waits for
// the active run, which may bring its answer.
func TimerAt(thread *recordpb.Thread) int64 {
	at := Nanos(thread.GetInfo().GetDelayedUntil())
	if thread.GetActiveRun() == "" {
		at = Earliest(at, Nanos(thread.GetInfo().GetDeadline()))
	}
	return at
}

// Nanos gives a time in Unix nanoseconds, or 0 if it is unset.
func Nanos(t *timestamppb.Timestamp) int64 {
	if t == nil {
		return 0
	}
	return t.AsTime().UnixNano()
}

// Timestamp is the inverse of Nanos.
func Timestamp(nanos int64) *timestamppb.Timestamp {
	if nanos == 0 {
		return nil
	}
	return timestamppb.New(time.Unix(0, nanos))
}

// Earliest returns the earlier of two times in Unix nanoseconds, where 0 means never.
func Earliest(a, b int64) int64 {
	if a == 0 {
		return b
	}
	if b == 0 {
		return a
	}
	return min(a, b)
}

// Now is the time that runs, timers and lifetimes go by. Only a test's SkipAhead makes it differ from the real one.
func (db *DB) Now() time.Time { return time.Now().Add(db.Skipped()) }

// Skipped is how far Now is ahead of the real time.
func (db *DB) Skipped() time.Duration { return time.Duration(db.skipped.Load()) }

// SkipAhead moves Now on.
func (db *DB) SkipAhead(d time.Duration) { db.skipped.Add(int64(d)) }
