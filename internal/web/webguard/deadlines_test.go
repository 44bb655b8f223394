package webguard_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/web/webguard"
)

func guarded(t *testing.T, patience time.Duration, handler http.HandlerFunc) *httptest.Server {
	guard, _ := webguard.New(webguard.Config{MaxBody: 100, Patience: patience})
	server := httptest.NewUnstartedServer(guard.Wrap(handler, nil))
	t.Cleanup(server.Close)
	return server
}

func TestAStalledClientIsDropped(t *testing.T) {
	const unfinished = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n{"
	for name, c := range map[string]struct {
		request string
		handler http.HandlerFunc
	}{
		"a body that is read": {
			unfinished,
			func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) },
		},
		"a body that is refused": {
			unfinished,
			func(w http.ResponseWriter, _ *http.Request) { webguard.Refuse(w, 401, "no") },
		},
		"a reply that is not read": {
			"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
			func(w http.ResponseWriter, _ *http.Request) {
				_, _ = w.Write(make([]byte, 64<<20))
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := guarded(t, 20*time.Millisecond, c.handler)
			closed := make(chan struct{})
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateClosed {
					close(closed)
				}
			}
			server.Start()
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = conn.Close() }()
			_, _ = io.WriteString(conn, c.request)
			select {
			case <-closed:
			case <-time.After(30 * time.Second):
				t.Error("the connection is still open")
			}
		})
	}
}

func TestAnIdleStreamOutlastsThePatience(t *testing.T) {
	t.Parallel()
	const patience = 2 * time.Second
	for name, c := range map[string]struct {
		http2 bool
		body  string
	}{"1": {false, ""}, "1 with a body": {false, "{}"}, "2": {true, ""}, "2 with a body": {true, "{}"}} {
		server := guarded(t, patience, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(patience + patience/10):
				_, _ = io.WriteString(w, "alive")
			case <-r.Context().Done():
			}
		})
		server.EnableHTTP2 = c.http2
		server.StartTLS()
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader(c.body))
		response, err := server.Client().Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { // after all have started, so that they wait together
			text, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if string(text) != "alive" || err != nil {
				t.Errorf("HTTP/%s: got %q and %v", name, text, err)
			}
		}()
	}
}
