package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/tracing"
	"github.com/stepmesh/stepmesh/security"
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

// byteSize is a flag such as 4096 or 32MiB.
type byteSize int

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt {
		return fmt.Errorf("expected a size such as 32MiB, but got %q", text)
	}
	*b = byteSize(size)
	return nil
}

// readableFile is a flag that names a file which can be opened.
type readableFile string

func (f *readableFile) UnmarshalText(path []byte) error {
	file, err := os.Open(string(path))
	if err != nil {
		return err
	}
	*f = readableFile(path)
	return file.Close()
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
	log      *slog.Logger
	security security.Config
	keys     *access.Keys
	port     *httpPort
	// closers run in reverse order.
	closers []func()
}

// start sets a service up, with its HTTP port open and not yet answering. Call close when done.
func (f serviceFlags) start(ctx context.Context, s *session, name, http string) (_ *service, err error) {
	v := &service{log: f.logger(s.notes.w), security: s.security()}
	v.security.AuthFile, v.security.AllowUnauthenticated, v.security.RequireClientCert = f.AuthFile, f.AllowUnauthenticated, f.RequireClientCert
	if v.keys, err = access.Load(v.security, v.log); err != nil {
		return nil, blameSecurityFlag(err)
	}
	stopTracing, err := tracing.Start("stepmesh-"+name, v.log)
	if err != nil {
		return nil, usagef("%v", err)
	}
	if v.port, err = openHTTP(ctx, http, v.keys, v.log); err != nil {
		stopTracing()
		return nil, err
	}
	v.closers = []func(){stopTracing, v.port.close}
	return v, nil
}

// listen opens the gRPC port.
func (v *service) listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := listen(ctx, "--listen", address)
	if err != nil {
		return nil, err
	}
	v.closers = append(v.closers, func() { _ = listener.Close() })
	if err := v.keys.Admit(listener); err != nil {
		return nil, blameSecurityFlag(fmt.Errorf("--listen: %w", err))
	}
	return listener, nil
}

func (v *service) close() {
	for _, closer := range slices.Backward(v.closers) {
		closer()
	}
}

var variable = regexp.MustCompile(`STEPMESH_(TOKEN|TLS|AUTH|REQUIRE)[A-Z_]*`)

// blameSecurityFlag rewords an error from the access package so that it names flags.
func blameSecurityFlag(err error) error {
	return usagef("%s", variable.ReplaceAllStringFunc(err.Error(), func(name string) string {
		return "--" + strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(name, variablePrefix)), "_", "-")
	}))
}
