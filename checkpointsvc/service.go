// Package checkpointsvc serves a mesh's storage to its coordinators, from Redis, PostgreSQL or a local
// file. With a server it holds no state, so any number of replicas may run.
package checkpointsvc

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/boltkv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/postgreskv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/rediskv"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
)

const (
	dataFile = "stepmesh.db"
	// shutdownPatience is how long requests that are under way get to finish.
	shutdownPatience = time.Second
)

// Config needs exactly one of Redis, Postgres and DataDir.
type Config struct {
	// Redis is a URL with the scheme redis, redis+sentinel or redis+cluster, or with rediss for
	// TLS. docs/redis.md has the forms.
	Redis string
	// RedisCAFile holds the authorities to trust instead of the system's.
	RedisCAFile string
	// RedisCertFile and RedisKeyFile hold a client certificate.
	RedisCertFile, RedisKeyFile string
	// WaitReplicas is how many Redis replicas must have a commit before it succeeds.
	WaitReplicas int
	// WaitFsync makes a commit wait for the disk of the Redis primary and of those replicas.
	WaitFsync bool

	// Postgres is a URL with the scheme postgres or postgresql. docs/postgres.md has the options.
	Postgres string

	// DataDir holds the embedded store. It is created if it is missing.
	DataDir string
	// NoSync makes the embedded store skip fsync. A power cut may then corrupt it.
	NoSync bool

	// Security says whom the service lets in: only admins of all namespaces.
	Security security.Config
	// Keys, which [security.Load] makes, may be given in place of Security.
	Keys *security.Keys

	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

type backend interface {
	kv.Store
	// Ping returns nil if the backend can be reached.
	Ping(ctx context.Context) error
}

// Service is one replica of the checkpoint service.
type Service struct {
	store backend
	keys  *access.Keys
	log   *slog.Logger
	up    atomic.Bool
}

// New opens the store, which Serve closes. Its server need not be up yet.
func New(config Config) (*Service, error) {
	log := cmp.Or(config.Logger, slog.Default())
	keys, err := access.UseOrLoad(config.Keys, config.Security, log)
	if err != nil {
		return nil, err
	}
	store, err := config.open()
	if err != nil {
		return nil, err
	}
	return &Service{store: store, keys: keys, log: log}, nil
}

// Ready reports whether the service is serving, and can reach its store.
func (s *Service) Ready() bool { return s.up.Load() }

func (c Config) open() (backend, error) {
	var (
		url      = setting.Name{InGo: "Redis", Flag: "--redis"}
		postgres = setting.Name{InGo: "Postgres", Flag: "--postgres"}
		dataDir  = setting.Name{InGo: "DataDir", Flag: "--data"}
		noSync   = setting.Name{InGo: "NoSync", Flag: "--no-sync"}
		forRedis = setting.Name{
			InGo: "WaitReplicas, WaitFsync and the certificate files",
			Flag: "--wait-replicas, --wait-fsync and the --redis-*-file flags",
		}
	)
	redis := rediskv.Config{
		URL: c.Redis, CAFile: c.RedisCAFile, CertFile: c.RedisCertFile, KeyFile: c.RedisKeyFile,
		WaitReplicas: c.WaitReplicas, WaitFsync: c.WaitFsync,
	}
	stores := slices.DeleteFunc([]string{c.Redis, c.Postgres, c.DataDir}, func(s string) bool { return s == "" })
	switch {
	case c.Redis != "" && c.Postgres != "":
		return nil, setting.Errorf("give %s or %s, not both", url, postgres)
	case len(stores) != 1:
		return nil, setting.Errorf("give exactly one of %s, %s and %s", postgres, url, dataDir)
	case c.Redis != "" && c.NoSync:
		return nil, setting.Errorf("%s is for the embedded store, not for %s", noSync, url)
	case c.Postgres != "" && c.NoSync:
		return nil, setting.Errorf("%s is for the embedded store, not for %s", noSync, postgres)
	case c.Redis != "":
		store, err := rediskv.Open(redis)
		if err != nil {
			return nil, setting.Errorf("%s: %w", url, err)
		}
		return store, nil
	case redis != rediskv.Config{}:
		return nil, setting.Errorf("%s need %s", forRedis, url)
	case c.Postgres != "":
		store, err := postgreskv.Open(c.Postgres)
		if err != nil {
			return nil, setting.Errorf("%s: %w", postgres, err)
		}
		return store, nil
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return nil, setting.Errorf("%s: %w", dataDir, err)
	}
	store, err := boltkv.Open(filepath.Join(c.DataDir, dataFile), boltkv.Options{NoSync: c.NoSync})
	if err != nil {
		return nil, setting.Errorf("%s: %w", dataDir, err)
	}
	return store, nil
}

// Serve answers calls until ctx ends or the listener fails, and then closes the listener and the
// store. Health checks say NOT_SERVING while the store cannot be reached. Call it once.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.keys.Admit(listener); err != nil {
		return errors.Join(err, listener.Close(), s.store.Close())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := s.keys.NewServer(rpc.MaxMessage)
	api := &api{store: s.store, memory: budget.New(budget.Default()), stopping: ctx.Done()}
	pb.RegisterCheckpointServiceServer(server, api)
	closeStore := sync.OnceValue(s.store.Close)

	var background sync.WaitGroup
	background.Go(func() { s.watchStore(ctx, server) })
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		<-ctx.Done()
		// Only closing the store interrupts a request to a server that hangs.
		interrupt := time.AfterFunc(shutdownPatience, func() { _ = closeStore() })
		defer interrupt.Stop()
		server.Shutdown(shutdownPatience)
	}()

	err := server.Serve(listener)
	if errors.Is(err, grpc.ErrServerStopped) {
		err = nil
	}
	cancel()
	<-stopped
	closeErr := closeStore()
	api.streams.Wait()
	background.Wait()
	return errors.Join(err, closeErr)
}
