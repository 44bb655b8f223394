package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/process/tracing"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
)

type logFlags struct {
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error. Default ${default}."`
	LogFormat string     `default:"text" enum:"text,json" placeholder:"FORMAT" help:"text or json. Default ${default}."`
}

func (f logFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// serviceFlags are those of every service.
type serviceFlags struct {
	AuthFile             string `placeholder:"FILE" help:"Accept only the tokens in this file. See 'stepmesh tokens'."`
	AllowUnauthenticated bool   `help:"Listen beyond loopback without --auth-file, and accept every call."`
	RequireClientCert    bool   `help:"Demand of gRPC callers a certificate from --tls-ca-file."`
	logFlags
}

// service is what every service runs on.
type service struct {
	name string
	log  *slog.Logger
	keys *access.Keys
	// port is open, but answers only after announce.
	port *httpPort
	// listener is the gRPC port, if the service has one.
	listener net.Listener
}

// ports are a service's addresses. Either may be empty.
type ports struct{ listen, http string }

// run sets a service up around serve. It checks the settings of NATS, if they have a URL.
func (f serviceFlags) run(
	ctx context.Context, s *session, name string, at ports, nats tickets.Server, serve func(*service) error,
) (err error) {
	if err := checkNATS(nats); err != nil {
		return err
	}
	v := &service{name: name, log: f.logger(s.notes.w)}
	secured := s.security()
	secured.AuthFile = f.AuthFile
	secured.AllowUnauthenticated = f.AllowUnauthenticated
	secured.RequireClientCert = f.RequireClientCert
	v.keys, err = access.Load(secured, v.log)
	if err != nil {
		return err
	}
	stopTracing, err := tracing.Start("stepmesh-"+name, v.log)
	if err != nil {
		return usagef("%v", err)
	}
	defer stopTracing()
	v.port, err = openHTTP(ctx, at.http, v.keys, v.log)
	if err != nil {
		return err
	}
	defer v.port.close()
	if at.listen != "" {
		v.listener, err = listen(ctx, "--listen", at.listen)
		if err != nil {
			return err
		}
		defer v.listener.Close()
		if err := v.keys.Admit(v.listener); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
	}
	return serve(v)
}

// announce makes the HTTP port answer, and logs both addresses.
func (v *service) announce(ready func(context.Context) bool, metrics ...prometheus.Gatherer) {
	v.port.serve(v.log, ready, metrics...)
	v.log.Info(v.name+" is listening", "listen", v.listener.Addr().String(), "http", v.port.address())
}
