// Package attempt holds the rules that every kind of task follows on a worker: what the worker is told, which results
// are taken, and when the task is tried again. They are functions of the task's record, and keep no state.
package attempt

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Failure is why an attempt failed.
type Failure struct {
	Err *pb.Error
	// Policy is the position, among the task's retry policies, of the one that covers the error.
	Policy int
}

// The policies of failures that no worker has matched to one.
const (
	NoPolicy    = -1
	FirstPolicy = 0
)

// Recoverable reports whether a retry or an error handler may follow an error. Neither may after a fault of the
// graph or a limit, which would only come again.
func Recoverable(err *pb.Error) bool {
	code := err.GetCode()
	return code == fault.NodeFailed || code == fault.Timeout || code == fault.WorkerLost || code == fault.DeadlinePassed
}

// RetryPolicy returns the policy under which a failed task is tried again, or nil if it is not.
func RetryPolicy(record *recordpb.Task, policies []*pb.RetryPolicy, failure Failure) *pb.RetryPolicy {
	if !Recoverable(failure.Err) || failure.Err.GetPermanent() {
		return nil
	}
	if failure.Policy < 0 || failure.Policy >= len(policies) {
		return nil
	}
	policy := policies[failure.Policy]
	if Number(record) >= policy.GetMaxAttempts() {
		return nil
	}
	return policy
}

// ScheduleRetry counts a failure, and sets the time of the next attempt. Both are in the record, so they hold for a
// new owner too.
func ScheduleRetry(env *machine.Env, record *recordpb.Task, policy *pb.RetryPolicy, err *pb.Error) {
	record.Failures++
	record.Retries++
	record.LastFailure = fmt.Sprintf("%.500s", err.GetMessage())
	record.WakeAt = records.Later(env.Now, backoff(policy, record.GetFailures(), env.Random))
}

const (
	defaultLongestBackoff = time.Hour
	longestBackoff        = 365 * 24 * time.Hour
)

// backoff is the wait after a number of failures. Jitter adds up to a half.
func backoff(policy *pb.RetryPolicy, failures uint32, random func() uint64) time.Duration {
	factor := max(policy.GetBackoffFactor(), 1)
	wait := float64(policy.GetInitialInterval().AsDuration()) * math.Pow(factor, float64(failures-1))
	if wait <= 0 || math.IsNaN(wait) {
		return 0
	}
	longest := cmp.Or(policy.GetMaxInterval().AsDuration(), defaultLongestBackoff)
	wait = min(wait, float64(longest), float64(longestBackoff))
	if policy.GetJitter() {
		fraction := float64(random()) / math.MaxUint64
		wait *= 1 + fraction/2
	}
	return time.Duration(wait)
}

// Suspend sets the time at which a task that has not failed runs again.
func Suspend(env *machine.Env, record *recordpb.Task, until time.Time) {
	record.WakeAt = records.Later(env.Now, max(until.Sub(env.Now), 0))
}

// WakeAt is the time before which the task must not start.
func WakeAt(record *recordpb.Task) time.Time { return time.Unix(0, record.GetWakeAt()) }
