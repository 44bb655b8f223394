package cli

import (
	"context"
	"strings"

	"github.com/stepmesh/stepmesh/checkpointsvc"
)

const storeErrorPrefix = "checkpointsvc: "

type checkpointsvcCommand struct {
	Listen string `default:"127.0.0.1:7421" placeholder:"ADDR" help:"Where to serve coordinators. Default ${default}."`
	HTTP   string `blank:"" placeholder:"ADDR" help:"Where to serve /healthz and /metrics."`
	Data   string `placeholder:"DIR" help:"Use the embedded store in this folder, in place of --redis."`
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
	NoSync        bool         `help:"Skip fsync in the embedded store. A power cut may then corrupt it."`
}

func (f storageFlags) storage() (checkpointsvc.Config, error) {
	switch {
	case f.Redis != "" && f.NoSync:
		return checkpointsvc.Config{}, usagef("--no-sync is for the embedded store, not for --redis")
	case f.Redis == "" && f != storageFlags{NoSync: f.NoSync}:
		return checkpointsvc.Config{}, usagef("--wait-replicas, --wait-fsync and the --redis-*-file flags need --redis")
	}
	return checkpointsvc.Config{
		Redis: f.Redis, RedisCAFile: string(f.RedisCAFile), RedisCertFile: string(f.RedisCertFile), RedisKeyFile: string(f.RedisKeyFile),
		WaitReplicas: int(f.WaitReplicas), WaitFsync: f.WaitFsync, NoSync: f.NoSync,
	}, nil
}

// blame names the flag behind an error from checkpointsvc.New.
func (f storageFlags) blame(err error) error {
	flag := "--data"
	if f.Redis != "" {
		flag = "--redis"
	}
	return usagef("%s: %s", flag, strings.TrimPrefix(err.Error(), storeErrorPrefix))
}

func (c *checkpointsvcCommand) Run(ctx context.Context, s *session) error {
	if (c.Redis == "") == (c.Data == "") {
		return usagef("give exactly one of --redis and --data")
	}
	config, err := c.storage()
	if err != nil {
		return err
	}
	v, err := c.start(ctx, s, "checkpointsvc", c.HTTP)
	if err != nil {
		return err
	}
	defer v.close()
	listener, err := v.listen(ctx, c.Listen)
	if err != nil {
		return err
	}
	config.DataDir, config.Security, config.Logger = c.Data, v.security, v.log
	service, err := checkpointsvc.New(config)
	if err != nil {
		return c.blame(err)
	}
	v.port.serve(v.log, func(context.Context) bool { return service.Ready() })
	v.log.Info("checkpointsvc is listening", "listen", listener.Addr().String(), "http", v.port.address())
	return service.Serve(ctx, listener)
}
