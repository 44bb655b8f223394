// Package client runs graphs on a mesh, and reads and edits their threads.
//
// A client that has reached the mesh once rides out restarts: calls are repeated safely, and
// waits and streams carry on where they were.
package client

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
)

// Config says how to reach the mesh. The zero value reaches a local `stepmesh dev`.
type Config struct {
	// Address is a coordinator's, or several separated by commas. The default is
	// $STEPMESH_ADDRESS, or else 127.0.0.1:7420.
	Address string
	// Namespace defaults to $STEPMESH_NAMESPACE, or else "default".
	Namespace string
	// Patience is how long a call keeps trying while the mesh is away. The default is one minute.
	Patience time.Duration
	// Security has the token and the TLS settings.
	Security security.Config
	// Keys, which [security.Load] makes, may be given in place of Security and its variables.
	Keys *security.Keys
}

// Client is safe for concurrent use.
type Client struct {
	config  Config
	conn    *grpc.ClientConn
	api     pb.CoordinatorServiceClient
	reached atomic.Bool
}

// New returns a client, which connects when it is first used.
func New(config Config) (*Client, error) {
	config.Address = cmp.Or(config.Address, os.Getenv("STEPMESH_ADDRESS"), rpc.DefaultAddress)
	config.Namespace = cmp.Or(config.Namespace, os.Getenv("STEPMESH_NAMESPACE"), "default")
	config.Patience = cmp.Or(config.Patience, time.Minute)
	if config.Keys == nil {
		secured, err := access.FromEnvironment(config.Security)
		if err != nil {
			return nil, err
		}
		config.Security = secured
	}
	keys, err := access.UseOrLoad(config.Keys, config.Security, slog.Default())
	if err != nil {
		return nil, err
	}
	conn, err := keys.Dial(config.Address)
	if err != nil {
		return nil, fmt.Errorf("address %q: %w", config.Address, err)
	}
	return &Client{config: config, conn: conn, api: pb.NewCoordinatorServiceClient(conn)}, nil
}

// Close ends the connection. Runs go on.
func (c *Client) Close() error { return c.conn.Close() }

// slowestRefusal is longer than a coordinator takes to find that it cannot reach the store.
const slowestRefusal = 30 * time.Second

// persist repeats attempt while the mesh is unavailable. attempt must pass on the call option.
func (c *Client) persist(ctx context.Context, attempt func(grpc.CallOption) error) error {
	var awaySince time.Time
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		var server peer.Peer
		began := time.Now()
		err := attempt(grpc.Peer(&server))
		if server.Addr != nil && !c.reached.Load() {
			c.reached.Store(true)
		}
		if err == nil || !fault.Is(err, fault.Unavailable) && ctx.Err() == nil {
			return toError(fault.Of(err))
		}
		// A call that waited in good order until it was cut off starts a new absence.
		answered := len(status.Convert(err).Details()) > 0
		healthyAfter := min(c.config.Patience/2, time.Second)
		if answered && !fault.IsLeaving(err) {
			healthyAfter = slowestRefusal
		}
		if awaySince.IsZero() || server.Addr != nil && time.Since(began) > healthyAfter {
			awaySince = time.Now()
		}
		if ctx.Err() == nil && (!c.reached.Load() || time.Since(awaySince) > c.config.Patience) {
			if cause := status.Convert(err).Message(); !answered && (strings.Contains(cause, "tls: ") || strings.Contains(cause, "server preface")) {
				err = fault.New(fault.Unavailable, "no coordinator answers at %s; check the STEPMESH_TLS settings: %s", c.config.Address, cause)
			} else if !answered {
				err = fault.New(fault.Unavailable, "no coordinator answers at %s; start one with `stepmesh dev`, or set STEPMESH_ADDRESS", c.config.Address)
			}
			return toError(fault.Of(err))
		}
		if !rpc.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// call makes an RPC that is safe to repeat.
func call[Request, Response any](ctx context.Context, c *Client, method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request) (response Response, err error) {
	err = c.persist(ctx, func(option grpc.CallOption) (err error) {
		response, err = method(ctx, request, option)
		return err
	})
	return response, err
}
