package cli

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/coordinator"
)

type coordinatorCommand struct {
	Listen      string `default:"${address}" placeholder:"ADDR" help:"Where to serve clients and workers. Default ${default}."`
	HTTP        string `blank:"" placeholder:"ADDR" help:"Where to serve the HTTP API, the console, /healthz and /metrics."`
	Checkpoints string `default:"127.0.0.1:7421" placeholder:"ADDR" help:"checkpointsvc, or several separated by commas. Default ${default}."`
	NATS        string `default:"nats://127.0.0.1:4222" placeholder:"URL" help:"NATS with JetStream, or several separated by commas. Default ${default}."`
	webFlags
	coordinatorFlags
	serviceFlags
}

// coordinatorFlags are named after the fields of coordinator.Config, which supplies the defaults.
type coordinatorFlags struct {
	natsFlags
	Advertise     string `placeholder:"ADDR" help:"Where workers and other coordinators reach this one. Default --listen."`
	AdvertiseNATS string `name:"advertise-nats" placeholder:"URL" help:"Where workers reach NATS. Default --nats, without credentials."`

	Lease           time.Duration `placeholder:"TIME" help:"How long a coordinator may be silent before others take its threads. Default 3s."`
	Grace           time.Duration `placeholder:"TIME" help:"How long a worker has to reattach before its tasks go to another. Default 5s."`
	ReplayWindow    time.Duration `placeholder:"TIME" help:"How long a run's events, and a temporary thread, outlast the run. Default 10m."`
	KeepCheckpoints uint32        `placeholder:"N" help:"How many checkpoints a thread keeps. Default all."`
	ThreadTTL       time.Duration `name:"thread-ttl" placeholder:"TIME" help:"Delete a thread that has not changed for this long. Default never."`
	RetireAfter     time.Duration `placeholder:"TIME" help:"Retire an old graph version that has had no worker for this long. Default never."`

	MaxBytes         byteSize `placeholder:"SIZE" help:"The largest input, result, event, item or state. Default 32MiB."`
	MaxFanOut        int      `placeholder:"N" help:"The most tasks in a superstep, and calls from a task. Default 100000."`
	MaxQueuedRuns    int      `placeholder:"N" help:"The most runs that wait on one thread. Default 100."`
	MaxActiveThreads int      `placeholder:"N" help:"The most threads that this coordinator works on. Default 20000."`
	MaxActiveBytes   byteSize `placeholder:"SIZE" help:"Refuse new runs while active ones hold more than this. Default 1GiB."`
}

func (f coordinatorFlags) config(nats string) coordinator.Config {
	return coordinator.Config{
		NATS: nats, NATSCredsFile: string(f.NATSCredsFile), NATSCAFile: string(f.NATSCAFile),
		NATSCertFile: string(f.NATSCertFile), NATSKeyFile: string(f.NATSKeyFile),
		Advertise: f.Advertise, AdvertiseNATS: f.AdvertiseNATS, Lease: f.Lease, Grace: f.Grace,
		ReplayWindow: f.ReplayWindow, KeepCheckpoints: f.KeepCheckpoints, ThreadTTL: f.ThreadTTL, RetireAfter: f.RetireAfter,
		MaxBytes: int(f.MaxBytes), MaxFanOut: f.MaxFanOut, MaxQueuedRuns: f.MaxQueuedRuns,
		MaxActiveThreads: f.MaxActiveThreads, MaxActiveBytes: int(f.MaxActiveBytes),
	}
}

func (c *coordinatorCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, "coordinator", ports{c.Listen, c.HTTP}, c.server(c.NATS), func(v *service) error {
		config := c.config(c.NATS)
		config.Checkpoints, config.Keys, config.Logger = c.Checkpoints, v.keys.Loaded(), v.log
		mesh, err := coordinator.New(config)
		if err != nil {
			return err
		}
		disconnect, err := c.mount(v, mesh, "")
		if err != nil {
			return err
		}
		defer disconnect()
		v.announce(func(context.Context) bool { return mesh.Ready() }, mesh.Metrics())
		return mesh.Serve(ctx, v.listener)
	})
}
