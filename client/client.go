// Package client runs graphs on a mesh, and reads and edits their threads.
//
// A client that has reached the mesh once rides out restarts: calls are repeated safely, and
// waits and streams carry on where they were.
package client

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
)

// Config says how to reach the mesh. The zero value reaches a local `stepmesh dev`.
type Config struct {
	// Address is a coordinator's, or several separated by commas. The default is
	// $STEPMESH_ADDRESS, or else 127.0.0.1:7420.
	Address string
	// Namespace defaults to $STEPMESH_NAMESPACE, or else the token's own, or else "default".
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
	config.Namespace = cmp.Or(config.Namespace, os.Getenv("STEPMESH_NAMESPACE"))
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
