package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"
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

// httpPort serves a service's --http address. Without an address, it does nothing.
type httpPort struct {
	listener net.Listener
	server   *http.Server
}

func openHTTP(ctx context.Context, address string) (*httpPort, error) {
	p := &httpPort{server: &http.Server{ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}}
	var err error
	if address != "" {
		p.listener, err = listen(ctx, "--http", address)
	}
	return p, err
}

func (p *httpPort) address() string {
	if p.listener == nil {
		return ""
	}
	return p.listener.Addr().String()
}

// serve answers in the background until close.
func (p *httpPort) serve(log *slog.Logger, ready func(context.Context) bool) {
	if p.listener == nil {
		return
	}
	routes := http.NewServeMux()
	addDebugRoutes(routes)
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if ready(r.Context()) {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	p.server.Handler, p.server.ErrorLog = routes, slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	go func() {
		if err := p.server.Serve(p.listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP port has stopped", "error", err)
		}
	}()
}

func (p *httpPort) close() {
	if p.listener != nil {
		_, _ = p.server.Close(), p.listener.Close() // the process is about to end
	}
}
