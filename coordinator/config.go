package coordinator

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/process/setting/tags"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	"github.com/stepmesh/stepmesh/security"
)

// Config describes a coordinator. Only Checkpoints and NATS are required. All coordinators of a
// mesh should have the same limits, times and retention.
//
// A field's tags give its flag, the default that replaces a zero, its range and its meaning. The
// flags, the variables and docs/settings.md are made from them, except for fields marked kong:"-".
//
//nolint:lll // a struct tag cannot be broken
type Config struct {
	// Checkpoints is the address of checkpointsvc, or several separated by commas.
	Checkpoints string `name:"checkpoints" kong:"-"`
	// NATS is the URL of a NATS server with JetStream, or several separated by commas.
	NATS string `name:"nats" kong:"-"`
	// NATSCredsFile is a NATS credentials file. The others are PEM files for TLS.
	NATSCredsFile, NATSCAFile, NATSCertFile, NATSKeyFile string `kong:"-"`

	// Advertise defaults to the listener's address, with the host's own IP address in place of a wildcard.
	Advertise     string `name:"advertise" placeholder:"ADDR" help:"Where workers and other coordinators reach this one. Default --listen."`
	AdvertiseNATS string `name:"advertise-nats" placeholder:"URL" help:"Where workers reach NATS. Default --nats, without credentials."`

	Lease time.Duration `name:"lease" default:"3s" min:"100ms" placeholder:"TIME" help:"How long a coordinator may be silent before others take its threads. Default ${default}."`
	Grace time.Duration `name:"grace" default:"5s" min:"100ms" placeholder:"TIME" help:"How long a worker has to reattach before its tasks go to another. Default ${default}."`

	ReplayWindow time.Duration `name:"replay-window" default:"10m" min:"0" placeholder:"TIME" help:"How long a run's events, and a temporary thread, outlast the run. Default ${default}."`
	// KeepCheckpoints and ThreadTTL apply to a thread that has no retention of its own.
	KeepCheckpoints uint32        `name:"keep-checkpoints" placeholder:"N" help:"How many checkpoints a thread keeps. Default all."`
	ThreadTTL       time.Duration `name:"thread-ttl" min:"0" placeholder:"TIME" help:"Delete a thread that has not changed for this long. Default never."`
	// RetireAfter counts only the time in which the graph's current version had a worker.
	RetireAfter time.Duration `name:"retire-after" min:"0" placeholder:"TIME" help:"Retire an old graph version that has had no worker for this long. Default never."`

	MaxBytes         int `name:"max-bytes" type:"size" default:"32MiB" min:"4 KiB" max:"256 MiB" placeholder:"SIZE" help:"The largest input, result, event, item or state. Default ${default}."`
	MaxFanOut        int `name:"max-fan-out" default:"100000" min:"0" placeholder:"N" help:"The most tasks in a superstep, and calls from a task. Default ${default}."`
	MaxQueuedRuns    int `name:"max-queued-runs" default:"100" min:"0" placeholder:"N" help:"The most runs that wait on one thread. Default ${default}."`
	MaxActiveThreads int `name:"max-active-threads" default:"20000" min:"0" placeholder:"N" help:"The most threads that this coordinator works on. Default ${default}."`
	// MaxActiveBytes is the memory budget. It must be at least MaxBytes.
	MaxActiveBytes int `name:"max-active-bytes" type:"size" placeholder:"SIZE" help:"The memory for requests, replies and active runs. Default a third of the container's."`

	// WebhookNetworks are for receivers inside the cluster. `stepmesh dev` and tests add loopback.
	WebhookNetworks []netip.Prefix `name:"webhook-networks" placeholder:"CIDR" help:"Private networks that webhooks may reach, such as 10.8.0.0/16. Default none."`

	// Security says whom the coordinator lets in. Its own token, for checkpointsvc and for other
	// coordinators, must be an admin's for all namespaces.
	Security security.Config `kong:"-"`
	// Keys, which [security.Load] makes, may be given in place of Security.
	Keys *security.Keys `kong:"-"`

	// Logger defaults to slog.Default.
	Logger *slog.Logger `kong:"-"`
}

var configTags = tags.Struct[Config]{Owner: "the coordinator's"}

func (c Config) limits() limits.Limits {
	return limits.Limits{
		Grace:            c.Grace,
		ReplayWindow:     c.ReplayWindow,
		KeepCheckpoints:  c.KeepCheckpoints,
		ThreadTTL:        c.ThreadTTL,
		RetireAfter:      c.RetireAfter,
		MaxBytes:         c.MaxBytes,
		MaxFanOut:        c.MaxFanOut,
		MaxQueuedRuns:    c.MaxQueuedRuns,
		MaxActiveThreads: c.MaxActiveThreads,
	}
}

func (c Config) natsServer() tickets.Server {
	return tickets.Server{
		URL:       c.NATS,
		CredsFile: c.NATSCredsFile,
		CAFile:    c.NATSCAFile,
		CertFile:  c.NATSCertFile,
		KeyFile:   c.NATSKeyFile,
	}
}

// withDefaults fills in the defaults, and reports every setting that is wrong.
func (c Config) withDefaults() (Config, error) {
	c.Logger = cmp.Or(c.Logger, slog.Default())
	outOfRange := configTags.Apply(&c)
	problems := slices.Concat(c.checkAddresses(), outOfRange)
	if c.MaxActiveBytes == 0 {
		c.MaxActiveBytes = max(budget.Default(), c.MaxBytes)
	}
	if c.MaxActiveBytes < c.MaxBytes {
		err := setting.Errorf("%s must be at least %s", configTags.Name("MaxActiveBytes"), configTags.Name("MaxBytes"))
		problems = append(problems, err)
	}
	return c, errors.Join(problems...)
}

func (c Config) checkAddresses() []error {
	var problems []error
	mustBe := func(field, what string) {
		problems = append(problems, setting.Errorf("%s must be %s", configTags.Name(field), what))
	}
	if c.Checkpoints == "" {
		mustBe("Checkpoints", "the address of checkpointsvc")
	}
	if !isNATSURL(c.NATS) {
		mustBe("NATS", "a URL such as nats://user:password@host:4222")
	}
	if c.Advertise != "" && !dialable(c.Advertise) {
		mustBe("Advertise", "a host and a port that others can connect to, such as 10.0.0.5:7420")
	}
	if c.AdvertiseNATS != "" && !isNATSURL(c.AdvertiseNATS) {
		mustBe("AdvertiseNATS", "a URL such as nats://host:4222")
	}
	return problems
}

func isNATSURL(url string) bool { return tickets.Server{URL: url}.WellFormed() }

func dialable(address string) bool {
	host, port, _ := net.SplitHostPort(address) // a malformed one has neither
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && host != "" && !net.ParseIP(host).IsUnspecified()
}
