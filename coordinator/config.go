package coordinator

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	"github.com/stepmesh/stepmesh/security"
)

// Config describes a coordinator. Only Checkpoints and NATS are required. All coordinators of a
// mesh should have the same limits, times and retention.
type Config struct {
	// Checkpoints is the address of checkpointsvc, or several separated by commas.
	Checkpoints string
	// NATS is the URL of a NATS server with JetStream, or several separated by commas.
	NATS string
	// NATSCredsFile is a NATS credentials file. The others are PEM files for TLS.
	NATSCredsFile, NATSCAFile, NATSCertFile, NATSKeyFile string
	// Advertise is where workers and other coordinators reach this one. The default is the
	// listener's address, with the host's own IP address in place of a wildcard.
	Advertise string
	// AdvertiseNATS is where workers reach NATS. The default is NATS without its credentials.
	AdvertiseNATS string

	// Lease is how long a coordinator may be silent before others take its threads. The default is 3 s.
	Lease time.Duration
	// Grace is how long a worker has to reattach before its tasks go to another. The default is 5 s.
	Grace time.Duration

	// ReplayWindow is how long a run's events, and a temporary thread, outlast the run. The
	// default is 10 minutes.
	ReplayWindow time.Duration
	// KeepCheckpoints is how many checkpoints a thread keeps, unless it says otherwise. The default is all.
	KeepCheckpoints uint32
	// ThreadTTL deletes a thread that has not changed for this long, unless it says otherwise.
	// The default is never.
	ThreadTTL time.Duration
	// RetireAfter retires a graph version that has had no worker for this long while the current
	// version had. The default is never.
	RetireAfter time.Duration

	// MaxBytes limits a run's input, a task's result, an event, an item and a graph's whole
	// state. The default is 32 MiB, and the most is 256 MiB.
	MaxBytes int
	// MaxFanOut limits the tasks of one superstep, and the calls of one task. The default is 100,000.
	MaxFanOut int
	// MaxQueuedRuns limits the runs that wait on one thread. The default is 100.
	MaxQueuedRuns int
	// MaxActiveThreads limits the threads that this coordinator works on. The default is 20,000.
	MaxActiveThreads int
	// MaxActiveBytes makes this coordinator refuse new runs while the requests and states that it
	// holds come to more. The default is 1 GiB.
	MaxActiveBytes int

	// Security says whom the coordinator lets in. Its own token, for checkpointsvc and for other
	// coordinators, must be an admin's for all namespaces.
	Security security.Config
	// Keys, which [security.Load] makes, may be given in place of Security.
	Keys *security.Keys

	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.Lease, c.Grace = cmp.Or(c.Lease, 3*time.Second), cmp.Or(c.Grace, 5*time.Second)
	c.ReplayWindow = cmp.Or(c.ReplayWindow, 10*time.Minute)
	c.MaxBytes, c.MaxFanOut = cmp.Or(c.MaxBytes, 32<<20), cmp.Or(c.MaxFanOut, 100_000)
	c.MaxQueuedRuns, c.MaxActiveThreads = cmp.Or(c.MaxQueuedRuns, 100), cmp.Or(c.MaxActiveThreads, 20_000)
	c.MaxActiveBytes = cmp.Or(c.MaxActiveBytes, 1<<30)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	var problems []error
	for _, rule := range []struct {
		broken      bool
		field, flag string
		must        string
	}{
		{c.Checkpoints == "", "Checkpoints", "--checkpoints", "be the address of checkpointsvc"},
		{!tickets.Server{URL: c.NATS}.WellFormed(), "NATS", "--nats", "be a URL such as nats://user:password@host:4222"},
		{c.Advertise != "" && !dialable(c.Advertise), "Advertise", "--advertise", "be a host and a port that others can connect to, such as 10.0.0.5:7420"},
		{c.AdvertiseNATS != "" && !tickets.Server{URL: c.AdvertiseNATS}.WellFormed(), "AdvertiseNATS", "--advertise-nats", "be a URL such as nats://host:4222"},
		{c.Lease < 100*time.Millisecond, "Lease", "--lease", "be at least 100ms"},
		{c.Grace < 100*time.Millisecond, "Grace", "--grace", "be at least 100ms"},
		{c.ReplayWindow < 0, "ReplayWindow", "--replay-window", "not be negative"},
		{c.ThreadTTL < 0, "ThreadTTL", "--thread-ttl", "not be negative"},
		{c.RetireAfter < 0, "RetireAfter", "--retire-after", "not be negative"},
		{c.MaxBytes < 4<<10 || c.MaxBytes > 256<<20, "MaxBytes", "--max-bytes", "be from 4 KiB to 256 MiB"},
		{c.MaxFanOut < 0, "MaxFanOut", "--max-fan-out", "not be negative"},
		{c.MaxQueuedRuns < 0, "MaxQueuedRuns", "--max-queued-runs", "not be negative"},
		{c.MaxActiveThreads < 0, "MaxActiveThreads", "--max-active-threads", "not be negative"},
	} {
		if rule.broken {
			problems = append(problems, setting.Errorf("%s must %s", named(rule.field, rule.flag), rule.must))
		}
	}
	if c.MaxActiveBytes < c.MaxBytes {
		problems = append(problems, setting.Errorf("%s must be at least %s", named("MaxActiveBytes", "--max-active-bytes"), named("MaxBytes", "--max-bytes")))
	}
	return c, errors.Join(problems...)
}

func named(field, flag string) setting.Name {
	return setting.Name{InGo: "the coordinator's " + field, Flag: flag}
}

func dialable(address string) bool {
	host, port, _ := net.SplitHostPort(address) // a malformed one has neither
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && host != "" && !net.ParseIP(host).IsUnspecified()
}
