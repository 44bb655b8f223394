package graph

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// node is a node's spec with its code. At most one of run, call and subgraph is set.
type node struct {
	spec *pb.NodeSpec
	// run also returns the state that it gave the author's function.
	run      func(context.Context, *execution) (Update, any, error)
	call     func(context.Context, *execution) (any, error)
	subgraph *Graph
	routers  []*router
	// handles is the node whose error handler this is.
	handles string
	// retryOn has an entry, possibly nil, for each retry policy.
	retryOn []func(error) bool
	cache   *cachePolicy
}

func newNode(name string, options []Option) *node {
	n := &node{spec: &pb.NodeSpec{Name: name}}
	for _, option := range options {
		if option.apply != nil {
			option.apply(n)
		}
	}
	return n
}

// Option sets a policy of a node or a task. The zero Option sets none.
type Option struct{ apply func(*node) }

// Pool runs the node on the workers of a pool, which can be deployed and scaled on their own.
func Pool(name string) Option { return Option{func(n *node) { n.spec.Pool = name }} }

// Defer holds the node back until a superstep starts no other node by name.
func Defer() Option { return Option{func(n *node) { n.spec.Defer = true }} }

// KeepWrites keeps what the node's finished tasks wrote when new input drops their superstep, as
// after a cancel. Writes to a channel with a reducer of the author's own are still dropped.
func KeepWrites() Option { return Option{func(n *node) { n.spec.KeepWrites = true }} }

// Destinations declares where the node's commands lead, for drawings and for Compile to check.
func Destinations(nodes ...string) Option {
	return Option{func(n *node) {
		for _, name := range nodes {
			n.spec.Destinations = append(n.spec.Destinations, &pb.Destination{Node: name})
		}
	}}
}

// RetryPolicy says when to try a failed node again. Panics and [Permanent] errors never are.
type RetryPolicy struct {
	// MaxAttempts includes the first. The default is 3.
	MaxAttempts uint32
	// InitialInterval is the wait before the second attempt. The default is 500 ms.
	InitialInterval time.Duration
	// BackoffFactor multiplies the wait after each attempt. The default is 2.
	BackoffFactor float64
	// MaxInterval caps the wait. The default is 128 s.
	MaxInterval time.Duration
	// NoJitter leaves out the random extra wait of up to half the interval.
	NoJitter bool
	// On picks the errors that the policy covers. The default is all. It is not consulted for
	// timeouts, or on a subgraph.
	On func(error) bool
}

// Retry adds a retry policy. Of several, the first that covers an error applies.
func Retry(policy RetryPolicy) Option {
	return Option{func(n *node) {
		n.retryOn = append(n.retryOn, policy.On)
		n.spec.Retry = append(n.spec.Retry, policy.toWire())
	}}
}

// toWire fills in the defaults. On stays behind, since it is code.
func (p RetryPolicy) toWire() *pb.RetryPolicy {
	return &pb.RetryPolicy{
		MaxAttempts:     cmp.Or(p.MaxAttempts, 3),
		InitialInterval: durationpb.New(cmp.Or(p.InitialInterval, 500*time.Millisecond)),
		BackoffFactor:   cmp.Or(p.BackoffFactor, 2),
		MaxInterval:     durationpb.New(cmp.Or(p.MaxInterval, 128*time.Second)),
		Jitter:          !p.NoJitter,
	}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error as one that no retry can mend. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err is marked by [Permanent].
func IsPermanent(err error) bool {
	_, marked := errors.AsType[permanentError](err)
	return marked
}

// Timeout cancels an attempt that runs for longer than d. The first retry policy covers it.
func Timeout(d time.Duration) Option {
	return Option{func(n *node) { n.timeouts().Run = durationpb.New(d) }}
}

// IdleTimeout cancels an attempt that goes for d without an event, a call or [Progress].
func IdleTimeout(d time.Duration) Option {
	return Option{func(n *node) { n.timeouts().Idle = durationpb.New(d) }}
}

func (n *node) timeouts() *pb.Timeouts {
	if n.spec.GetTimeouts() == nil {
		n.spec.Timeouts = &pb.Timeouts{}
	}
	return n.spec.GetTimeouts()
}

type cachePolicy struct {
	lifetime time.Duration
	channels []string
}

// Cache reuses the node's result, on any thread of the same graph version, for an equal input.
// If channels are given, only they count as its input. A lifetime of 0 never ends.
func Cache(lifetime time.Duration, channels ...string) Option {
	return Option{func(n *node) { n.cache = &cachePolicy{lifetime, channels} }}
}
