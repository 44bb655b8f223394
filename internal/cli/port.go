package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/stepmesh/stepmesh/internal/access"
)

// httpPort serves a service's --http address. Without an address, it does nothing.
type httpPort struct {
	listener net.Listener
	keys     *access.Keys
	routes   *http.ServeMux
	server   *http.Server
	// second is another listener for the same routes, if there is one.
	second net.Listener
	// certificate, if it is set before serve, secures a port that the keys leave plain.
	certificate *tls.Config
}

func openHTTP(ctx context.Context, address string, keys *access.Keys, log *slog.Logger) (*httpPort, error) {
	p := &httpPort{keys: keys, routes: http.NewServeMux()}
	// Failed handshakes are a stranger's business, so they are logged only for debugging.
	p.server = &http.Server{
		Handler:           p.routes,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	if address == "" {
		return p, nil
	}
	listener, err := listen(ctx, "--http", address)
	if err != nil {
		return nil, err
	}
	if err := keys.AdmitHTTP(listener); err != nil {
		return nil, errors.Join(fmt.Errorf("--http: %w", err), listener.Close())
	}
	p.listener = keys.SecureHTTP(listener)
	return p, nil
}

func (p *httpPort) address() string {
	if p.listener == nil {
		return ""
	}
	return p.listener.Addr().String()
}

// alsoOn opens a second port on the same host, before serve. One that is taken is only logged.
func (p *httpPort) alsoOn(ctx context.Context, port string, log *slog.Logger) {
	host, _, _ := net.SplitHostPort(p.address()) // a listener's address is well formed
	second, err := listen(ctx, "port "+port, net.JoinHostPort(host, port))
	if err != nil {
		log.Warn("clients that use port "+port+" will not reach this mesh; is `langgraph dev` still running?",
			"error", err)
		return
	}
	p.second = p.keys.SecureHTTP(second)
}

func (p *httpPort) listeners() []net.Listener {
	return slices.DeleteFunc([]net.Listener{p.listener, p.second}, func(l net.Listener) bool { return l == nil })
}

// sites gives a URL for each listener.
func (p *httpPort) sites() (urls []string) {
	scheme := p.keys.Scheme()
	if p.certificate != nil {
		scheme = "https"
	}
	for _, listener := range p.listeners() {
		urls = append(urls, scheme+"://"+reachable(listener.Addr().String()))
	}
	return urls
}

// reachable turns the address of a listener on all interfaces into one that this host can call.
func reachable(address string) string {
	host, port, _ := net.SplitHostPort(address) // a listener's address is well formed
	if net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}

// serve adds the routes that every service has, and answers in the background until close.
func (p *httpPort) serve(log *slog.Logger, ready func(context.Context) bool, metrics ...prometheus.Gatherer) {
	if p.listener == nil {
		return
	}
	p.routes.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	p.routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if ready(r.Context()) {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	all := append(prometheus.Gatherers{processMetrics(ready)}, metrics...)
	p.routes.Handle("GET /metrics", p.keys.Guard(access.Measure, metricsHandler(all)))
	p.addDebugRoutes()
	for _, listener := range p.listeners() {
		if p.certificate != nil {
			listener = tls.NewListener(listener, p.certificate)
		}
		go func() {
			err := p.server.Serve(listener)
			if !errors.Is(err, http.ErrServerClosed) {
				log.Error("the HTTP port has stopped", "error", err)
			}
		}()
	}
}

func processMetrics(ready func(context.Context) bool) prometheus.Gatherer {
	readiness := prometheus.GaugeOpts{Name: "stepmesh_ready", Help: "1 while the service can reach all that it needs."}
	refusals := prometheus.CounterOpts{Name: "stepmesh_refused_calls_total", Help: "Calls refused for their token."}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(readiness, func() float64 {
			if ready(context.Background()) {
				return 1
			}
			return 0
		}),
		prometheus.NewCounterFunc(refusals, func() float64 { return float64(access.Refusals.Load()) }),
	)
	return registry
}

// addDebugRoutes leaves out the usual command line, which may hold passwords.
func (p *httpPort) addDebugRoutes() {
	add := func(path string, handle http.HandlerFunc) {
		p.routes.Handle("GET /debug/"+path, p.keys.Guard(access.Operate, handle))
	}
	add("vars", func(w http.ResponseWriter, _ *http.Request) {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		writeJSON(w, map[string]any{"goroutines": runtime.NumGoroutine(), "memstats": &memory})
	})
	add("pprof/profile", pprof.Profile)
	for _, name := range []string{"heap", "allocs", "goroutine"} {
		add("pprof/"+name, pprof.Handler(name).ServeHTTP)
	}
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // the caller has gone
}

func (p *httpPort) close() {
	// The process is about to end, so errors do not matter.
	_ = p.server.Close()
	for _, listener := range p.listeners() {
		_ = listener.Close()
	}
}
