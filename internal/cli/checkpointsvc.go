package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/checkpointsvc"
	"github.com/stepmesh/stepmesh/internal/process/tuning"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
)

type checkpointsvcCommand struct {
	Listen string `default:"127.0.0.1:7421" placeholder:"ADDR" help:"Where to serve coordinators. Default ${default}."`
	HTTP   string `blank:"" placeholder:"ADDR" help:"Where to serve /healthz and /metrics."`
	Data   string `placeholder:"DIR" help:"Use the embedded store in this folder, in place of --redis or --postgres."`
	storageFlags
	serviceFlags
}

type storageFlags struct {
	Redis         string       `placeholder:"URL" help:"Store threads in this Redis, such as redis://host:6379."`
	RedisCAFile   readableFile `name:"redis-ca-file" placeholder:"FILE" help:"The authorities to trust for Redis."`
	RedisCertFile readableFile `placeholder:"FILE" and:"redis-certificate" help:"A client certificate for Redis."`
	RedisKeyFile  readableFile `placeholder:"FILE" and:"redis-certificate" help:"That certificate's key."`
	WaitReplicas  uint16       `placeholder:"N" help:"How many Redis replicas must have each commit."`
	WaitFsync     bool         `help:"Make each commit wait for Redis's disk."`
	Postgres      string       `placeholder:"URL" help:"Store threads in this PostgreSQL, such as postgres://host/db."`
	NoSync        bool         `help:"Skip fsync in the embedded store. A power cut may then corrupt it."`
}

func (f storageFlags) storage() checkpointsvc.Config {
	return checkpointsvc.Config{
		Redis:         f.Redis,
		RedisCAFile:   string(f.RedisCAFile),
		RedisCertFile: string(f.RedisCertFile),
		RedisKeyFile:  string(f.RedisKeyFile),
		WaitReplicas:  int(f.WaitReplicas),
		WaitFsync:     f.WaitFsync,
		Postgres:      f.Postgres,
		NoSync:        f.NoSync,
	}
}

func (c *checkpointsvcCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, "checkpointsvc", ports{c.Listen, c.HTTP}, tickets.Server{}, func(v *service) error {
		go tuning.Threads(ctx)
		config := c.storage()
		config.DataDir = c.Data
		config.Keys = v.keys.Loaded()
		config.Logger = v.log
		store, err := checkpointsvc.New(config)
		if err != nil {
			return err
		}
		v.announce(func(context.Context) bool { return store.Ready() })
		return store.Serve(ctx, v.listener)
	})
}
