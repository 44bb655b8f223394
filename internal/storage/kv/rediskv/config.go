package rediskv

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Config says how to reach Redis. docs/redis.md has the details.
type Config struct {
	// URL has the scheme redis, redis+sentinel or redis+cluster, with rediss for TLS; or unix.
	URL string
	// CAFile holds the authorities to trust instead of the system's.
	CAFile string
	// CertFile and KeyFile hold a client certificate. They are read for each new connection.
	CertFile, KeyFile string
	// WaitReplicas is how many replicas must have a commit before it succeeds.
	WaitReplicas int
	// WaitFsync makes a commit wait for the disk of the primary and of those replicas.
	WaitFsync bool
}

// Settings that all topologies share. The client never retries, since only the caller knows
// whether a commit can be repeated. RESP2 spares it from polling for push messages.
const (
	protocol    = 2
	noRetries   = -1
	dialTries   = 1
	dialTimeout = 2 * time.Second
	bufferBytes = 128 << 10
	// Everything is a pipeline, so a second pool for pipelines would add nothing.
	noPipelinePool = -1
	// A pipeline holds its connection while it waits for replicas, so the CPU count is no guide.
	poolSize = 64
)

var errReplicaReads = errors.New("options that read from replicas are not supported")

// Open checks the configuration. It does not connect.
func Open(config Config) (*Store, error) {
	if config.WaitReplicas < 0 {
		return nil, fmt.Errorf("cannot wait for %d Redis replicas", config.WaitReplicas)
	}
	redirectClientLog()
	s := &Store{durability: durability{replicas: config.WaitReplicas, fsync: config.WaitFsync}}
	if err := s.configure(config); err != nil {
		return nil, fmt.Errorf("invalid Redis settings: %w", err)
	}
	return s, nil
}

func (s *Store) configure(config Config) error {
	scheme, rest, _ := strings.Cut(config.URL, "://")
	if parsed, err := url.Parse(config.URL); err != nil || parsed.Fragment != "" {
		return errors.New("the URL is malformed; percent-encode special characters in a password")
	}
	switch scheme {
	case "redis", "rediss", "unix":
		return s.configureStandalone(config)
	case "redis+sentinel", "rediss+sentinel":
		config.URL = strings.TrimSuffix(scheme, "+sentinel") + "://" + rest
		return s.configureSentinel(config)
	case "redis+cluster", "rediss+cluster":
		config.URL = strings.TrimSuffix(scheme, "+cluster") + "://" + rest
		return s.configureCluster(config)
	default:
		return errors.New(
			"the URL must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS), or unix://")
	}
}

func (s *Store) configureStandalone(config Config) error {
	o, err := redis.ParseURL(config.URL)
	if err != nil {
		return config.urlError(err)
	}
	if err := config.applyTLS(o.TLSConfig); err != nil {
		return err
	}
	o.Protocol = protocol
	o.MaxRetries = noRetries
	o.DialerRetries = dialTries
	o.PipelinePoolSize = noPipelinePool
	o.ContextTimeoutEnabled = true
	o.DisableIdentity = true
	o.DialTimeout = cmp.Or(o.DialTimeout, dialTimeout)
	o.PoolSize = cmp.Or(o.PoolSize, poolSize)
	o.ReadBufferSize = cmp.Or(o.ReadBufferSize, bufferBytes)
	o.WriteBufferSize = cmp.Or(o.WriteBufferSize, bufferBytes)
	s.single = redis.NewClient(o)
	s.passwords = []string{o.Password}
	return nil
}

func (s *Store) configureSentinel(config Config) error {
	o, err := redis.ParseFailoverURL(config.URL)
	switch {
	case err != nil:
		return config.urlError(err)
	case o.MasterName == "":
		return errors.New("a Sentinel URL needs ?master_name=NAME")
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return errReplicaReads
	}
	if err := config.applyTLS(o.TLSConfig); err != nil {
		return err
	}
	o.Protocol = protocol
	o.MaxRetries = noRetries
	o.DialerRetries = dialTries
	o.PipelinePoolSize = noPipelinePool
	o.ContextTimeoutEnabled = true
	o.DisableIdentity = true
	o.DialTimeout = cmp.Or(o.DialTimeout, dialTimeout)
	o.PoolSize = cmp.Or(o.PoolSize, poolSize)
	o.ReadBufferSize = cmp.Or(o.ReadBufferSize, bufferBytes)
	o.WriteBufferSize = cmp.Or(o.WriteBufferSize, bufferBytes)
	s.single = redis.NewFailoverClient(o)
	s.passwords = []string{o.Password, o.SentinelPassword}
	return nil
}

func (s *Store) configureCluster(config Config) error {
	o, err := redis.ParseClusterURL(config.URL)
	switch {
	case err != nil:
		return config.urlError(err)
	case o.ReadOnly || o.RouteByLatency || o.RouteRandomly:
		return errReplicaReads
	}
	if err := config.applyTLS(o.TLSConfig); err != nil {
		return err
	}
	o.Protocol = protocol
	o.MaxRetries = noRetries
	o.DialerRetries = dialTries
	o.PipelinePoolSize = noPipelinePool
	o.ContextTimeoutEnabled = true
	o.DisableIdentity = true
	o.DialTimeout = cmp.Or(o.DialTimeout, dialTimeout)
	o.PoolSize = cmp.Or(o.PoolSize, poolSize)
	o.ReadBufferSize = cmp.Or(o.ReadBufferSize, bufferBytes)
	o.WriteBufferSize = cmp.Or(o.WriteBufferSize, bufferBytes)
	s.cluster = redis.NewClusterClient(o)
	s.passwords = []string{o.Password}
	return nil
}

// urlError withholds a parser's error if the text that it quotes could be part of a password.
func (c Config) urlError(err error) error {
	if strings.Contains(c.URL, "@") || strings.Contains(c.URL, "password") {
		return errors.New(
			"the URL has a bad database number or option; percent-encode special characters in a password")
	}
	return err
}

// applyTLS adds the files to the settings that the URL gave, which are nil without TLS.
func (c Config) applyTLS(settings *tls.Config) error {
	if settings == nil {
		if c.CAFile != "" || c.CertFile != "" || c.KeyFile != "" {
			return errors.New("certificate files need a URL that starts with rediss")
		}
		return nil
	}
	if c.CAFile != "" {
		authorities, err := os.ReadFile(c.CAFile)
		if err != nil {
			return fmt.Errorf("CA file: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		found := settings.RootCAs.AppendCertsFromPEM(authorities)
		if !found {
			return fmt.Errorf("CA file %s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile == "" && c.KeyFile == "" {
		return nil
	}
	if c.CertFile == "" || c.KeyFile == "" {
		return errors.New("a client certificate needs both its certificate file and its key file")
	}
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		return &pair, nil
	}
	_, err := settings.GetClientCertificate(nil)
	return err
}

// redirectClientLog keeps go-redis, whose logger is global, from printing every failed dial.
var redirectClientLog = sync.OnceFunc(func() { redis.SetLogger(debugLog{}) })

type debugLog struct{}

func (debugLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "go-redis", "detail", fmt.Sprintf(format, args...))
}
