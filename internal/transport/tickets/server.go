// Package tickets carries tickets from coordinators to workers over NATS JetStream. Nothing in
// NATS has to last: coordinators publish unclaimed tickets again, and rebuild what is gone.
package tickets

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Server says how to reach NATS.
type Server struct {
	// URL may list several servers, separated by commas, and may hold a password or a token.
	URL string
	// CredsFile is a NATS credentials file. The others are PEM files for TLS.
	CredsFile, CAFile, CertFile, KeyFile string
}

// PublicURL is the URL without its credentials.
func (s Server) PublicURL() string {
	var public []string
	for one := range strings.SplitSeq(s.URL, ",") {
		one = strings.TrimSpace(one)
		if !strings.Contains(one, "://") {
			one = "nats://" + one
		}
		if parsed, err := url.Parse(one); err == nil {
			public = append(public, parsed.Scheme+"://"+parsed.Host)
		}
	}
	return strings.Join(public, ",")
}

// WellFormed reports whether each URL can be parsed.
func (s Server) WellFormed() bool {
	return s.URL != "" && strings.Count(s.PublicURL(), "://") == strings.Count(s.URL, ",")+1
}

// noBuffer makes a write fail while NATS is away. A ticket that was held back would arrive out of date.
const noBuffer = -1

// connect fails only on bad settings. It keeps trying to reach the server for ever.
func (s Server) connect(name string, log *slog.Logger, extra ...nats.Option) (*nats.Conn, error) {
	if !s.WellFormed() {
		return nil, errors.New("the NATS URL is malformed; it looks like nats://user:password@host:4222")
	}
	var complainedAt time.Time // NATS makes its callbacks one at a time
	options := append([]nats.Option{
		nats.Name(name), nats.RetryOnFailedConnect(true), nats.MaxReconnects(unlimited), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 200*time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3), nats.FlusherTimeout(2 * time.Second),
		nats.ReconnectBufSize(noBuffer), nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS", "error", err) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			if time.Since(complainedAt) > time.Minute {
				complainedAt = time.Now()
				log.Warn("cannot connect to NATS", "nats", s.PublicURL(), "error", err)
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("NATS reported an error", "error", err)
		}),
	}, extra...)
	if s.CredsFile != "" {
		options = append(options, nats.UserCredentials(s.CredsFile))
	}
	if s.CAFile != "" {
		options = append(options, nats.RootCAs(s.CAFile))
	}
	if s.CertFile != "" || s.KeyFile != "" {
		options = append(options, nats.ClientCert(s.CertFile, s.KeyFile))
	}
	conn, err := nats.Connect(s.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("NATS at %s: %w", s.PublicURL(), err)
	}
	return conn, nil
}
