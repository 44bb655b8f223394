package nodeworker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/auth"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/security"
	"github.com/stepmesh/stepmesh/store"
	"github.com/stepmesh/stepmesh/tool"
)

// Config describes a worker. A field that is left empty takes the environment variable named
// beside it, and then its default. The zero value works against a local `stepmesh dev`.
type Config struct {
	// Address (STEPMESH_ADDRESS) is a coordinator's, or several separated by commas. The worker
	// finds the others through it. The default is 127.0.0.1:7420.
	Address string
	// Namespace (STEPMESH_NAMESPACE) defaults to the token's own, or else "default".
	Namespace string
	// Pools (STEPMESH_POOLS, separated by commas) defaults to every pool that the graphs use.
	Pools []string
	// Slots (STEPMESH_SLOTS) is how many tasks run at once. The default is 64.
	Slots int
	// Name (STEPMESH_WORKER_NAME) starts the worker's id, which ends in a random suffix. The
	// default is the host's name.
	Name string
	// DrainTimeout (STEPMESH_DRAIN_TIMEOUT) is how long tasks may go on after the worker is told
	// to stop. The default is 30 s.
	DrainTimeout time.Duration
	// Listen (STEPMESH_WORKER_LISTEN) is where to serve gRPC health checks. The default is "off".
	Listen string
	// NATS (STEPMESH_NATS) defaults to the URL that the coordinator gives, which has no password.
	NATS string
	// NATSCredsFile, NATSCAFile, NATSCertFile and NATSKeyFile (STEPMESH_NATS_CREDS_FILE and so
	// on) are a NATS credentials file and PEM files for TLS.
	NATSCredsFile, NATSCAFile, NATSCertFile, NATSKeyFile string
	// Security has the token and the TLS settings for reaching coordinators.
	Security security.Config
	// Keys, which [security.Load] makes, may be given in place of Security and its variables.
	Keys *security.Keys
	// Tasks are hosted by name, for any graph to call through graph.RemoteTask.
	Tasks []graph.AnyTask
	// Nodes are hosted by name, for graphs that are written as files.
	Nodes []*graph.HostedNode
	// Tools are registered and hosted, each on its own Pool, for any agent or client to call.
	Tools []*tool.Tool
	// Auth guards the namespace's HTTP API.
	Auth *auth.Rules
	// Store sets up the namespace's long-term store, and supplies its embedder.
	Store store.Config
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// IgnoreEnvironment makes empty fields take their defaults, whatever the variables say. It is for a
	// process that works with several meshes, of which the variables describe only one.
	IgnoreEnvironment bool
}

func (c Config) withDefaults() (Config, error) {
	getenv := os.Getenv
	if c.IgnoreEnvironment {
		getenv = func(string) string { return "" }
	}
	host, _ := os.Hostname() // the id is unique without it
	c.Address = cmp.Or(c.Address, getenv("STEPMESH_ADDRESS"), rpc.DefaultAddress)
	c.Namespace = cmp.Or(c.Namespace, getenv("STEPMESH_NAMESPACE"))
	c.Name = cmp.Or(c.Name, getenv("STEPMESH_WORKER_NAME"), host, "worker")
	c.Listen = cmp.Or(c.Listen, getenv("STEPMESH_WORKER_LISTEN"))
	c.NATS = cmp.Or(c.NATS, getenv("STEPMESH_NATS"))
	c.NATSCredsFile = cmp.Or(c.NATSCredsFile, getenv("STEPMESH_NATS_CREDS_FILE"))
	c.NATSCAFile = cmp.Or(c.NATSCAFile, getenv("STEPMESH_NATS_CA_FILE"))
	c.NATSCertFile = cmp.Or(c.NATSCertFile, getenv("STEPMESH_NATS_CERT_FILE"))
	c.NATSKeyFile = cmp.Or(c.NATSKeyFile, getenv("STEPMESH_NATS_KEY_FILE"))
	if len(c.Pools) == 0 {
		for pool := range strings.SplitSeq(getenv("STEPMESH_POOLS"), ",") {
			pool = strings.TrimSpace(pool)
			if pool != "" {
				c.Pools = append(c.Pools, pool)
			}
		}
	}
	var err error
	if c.Slots == 0 {
		c.Slots, err = strconv.Atoi(cmp.Or(getenv("STEPMESH_SLOTS"), "64"))
	}
	if err != nil || c.Slots < 1 {
		return c, errors.New("the worker's Slots (STEPMESH_SLOTS) must be a whole number above 0")
	}
	if c.DrainTimeout == 0 {
		c.DrainTimeout, err = time.ParseDuration(cmp.Or(getenv("STEPMESH_DRAIN_TIMEOUT"), "30s"))
	}
	if err != nil || c.DrainTimeout < 0 {
		return c, errors.New("the worker's DrainTimeout (STEPMESH_DRAIN_TIMEOUT) must be a duration such as 30s")
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if !c.IgnoreEnvironment && c.Keys == nil {
		c.Security, err = access.FromEnvironment(c.Security)
	}
	return c, err
}

func (c Config) newID() string { return fmt.Sprintf("%s-%s", c.Name, strings.ToLower(rand.Text()[:6])) }
