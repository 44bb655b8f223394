package client

import (
	"context"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const (
	firstWait   = 20 * time.Millisecond
	longestWait = 500 * time.Millisecond
	// slowestRefusal is longer than a coordinator takes to find that it cannot reach the store.
	slowestRefusal = 30 * time.Second
	// memoryPatience is how long a call is repeated while the mesh has no memory for it. It ends while a run may
	// still be started.
	memoryPatience = 30 * time.Second
)

// call makes an RPC that is safe to repeat.
func call[Request, Response any](
	ctx context.Context,
	c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (response Response, err error) {
	err = c.persist(ctx, func(option grpc.CallOption) (err error) {
		response, err = method(ctx, request, option)
		return err
	})
	return response, err
}

// persist repeats send while the mesh is unavailable, or short of memory. send must pass on the call option.
func (c *Client) persist(ctx context.Context, send func(grpc.CallOption) error) error {
	var awaySince time.Time
	firstSent := time.Now()
	// try gives the call's final error as its result, and an error only to ask for another try.
	try := func() (final, again error) {
		var server peer.Peer
		began := time.Now()
		err := send(grpc.Peer(&server))
		connected := server.Addr != nil
		if connected && !c.reached.Load() {
			c.reached.Store(true)
		}
		switch {
		case err == nil:
			return nil, nil
		case ctx.Err() != nil:
			return context.Cause(ctx), nil
		case fault.IsShortOfMemory(err) && time.Since(firstSent) < min(c.config.Patience, memoryPatience):
			return nil, err
		case !fault.Is(err, fault.Unavailable):
			return toError(fault.Of(err)), nil
		}
		// A call that waited in good order until it was cut off starts a new absence.
		if awaySince.IsZero() || connected && time.Since(began) > c.healthyAfter(err) {
			awaySince = time.Now()
		}
		if !c.reached.Load() || time.Since(awaySince) > c.config.Patience {
			return toError(fault.Of(c.explainAbsence(err))), nil
		}
		return nil, err
	}
	waits := &backoff.ExponentialBackOff{InitialInterval: firstWait, MaxInterval: longestWait, Multiplier: 2}
	const unlimited = 0 // Patience bounds each absence, and not the whole call
	final, cancelled := backoff.Retry(ctx, try, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(unlimited))
	if cancelled != nil {
		return context.Cause(ctx)
	}
	return final
}

// fromCoordinator tells a coordinator's refusal from a failure of the connection.
func fromCoordinator(err error) bool { return len(status.Convert(err).Details()) > 0 }

// healthyAfter is how long a call must have lasted, before it ended with err, to show that the mesh was there.
func (c *Client) healthyAfter(err error) time.Duration {
	if fromCoordinator(err) && !fault.IsLeaving(err) {
		return slowestRefusal
	}
	return min(c.config.Patience/2, time.Second)
}

// explainAbsence turns a failure of the connection into advice.
func (c *Client) explainAbsence(err error) error {
	if fromCoordinator(err) {
		return err
	}
	advice := "start one with `stepmesh dev`, or set STEPMESH_ADDRESS"
	cause := status.Convert(err).Message()
	if strings.Contains(cause, "tls: ") || strings.Contains(cause, "server preface") {
		advice = "check the STEPMESH_TLS settings: " + cause
	}
	return fault.New(fault.Unavailable, "no coordinator answers at %s; %s", c.config.Address, advice)
}
