package webguard_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/web/webguard"
)

func TestWhoGetsThrough(t *testing.T) {
	const app, other = "https://app.example", "https://other.example"
	plain := webguard.Config{}
	named := webguard.Config{Origins: []string{" HTTPS://App.example:443/"}, Hosts: []string{"Mesh.internal"}}
	open := webguard.Config{Origins: []string{"*"}, Tokens: true}
	for _, c := range []struct {
		name                 string
		config               webguard.Config
		method, host         string
		origin, site, body   string
		status               int
		allowsTheOriginToSee bool
	}{
		{"a script", plain, "POST", "127.0.0.1:7422", "", "", "", 200, false},
		{"a probe by IP", plain, "GET", "10.1.2.3:7422", "", "", "", 200, false},
		{"a probe by IPv6", plain, "GET", "[::1]:7422", "", "", "", 200, false},
		{
			"the port's own page",
			plain,
			"POST",
			"localhost:7422",
			"http://localhost:7422",
			"same-origin",
			"",
			200,
			false,
		},
		{"a link from elsewhere", plain, "GET", "localhost:7422", "", "cross-site", "", 200, false},
		{"a form on another site", plain, "POST", "localhost:7422", other, "cross-site", "", 403, false},
		{
			"a form on another port",
			plain,
			"POST",
			"localhost:7422",
			"http://localhost:3000",
			"same-site",
			"",
			403,
			false,
		},
		{"a form in an old browser", plain, "POST", "localhost:7422", other, "", "", 403, false},
		{"a sandboxed form", plain, "POST", "localhost:7422", "null", "", "", 403, false},
		{"a rebound name", plain, "GET", "other.example:7422", "", "same-origin", "", 403, false},
		{"a name that starts well", plain, "GET", "localhost.other.example", "", "", "", 403, false},
		{"a preflight with CORS off", plain, "OPTIONS", "localhost", app, "cross-site", "", 403, false},
		{"a listed name", named, "GET", "mesh.internal.:80", "", "", "", 200, false},
		{"a listed origin", named, "POST", "localhost", app, "cross-site", "", 200, true},
		{"its preflight", named, "OPTIONS", "localhost", app, "cross-site", "", 204, true},
		{"its large body", named, "POST", "localhost", app, "cross-site", "123456789", 413, true},
		{"an origin that is not listed", named, "POST", "localhost", other, "cross-site", "", 403, false},
		{"any origin and name, with tokens", open, "POST", "mesh.example", other, "cross-site", "12345678", 200, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.config.MaxBody = 8
			guard, err := webguard.New(c.config)
			if err != nil {
				t.Fatal(err)
			}
			r := httptest.NewRequestWithContext(t.Context(), c.method, "/", strings.NewReader(c.body))
			w := httptest.NewRecorder()
			reached := false
			r.Host = c.host
			r.Header = http.Header{
				"Origin":                        {c.origin},
				"Sec-Fetch-Site":                {c.site},
				"Access-Control-Request-Method": {"POST"},
			}
			handler := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })
			guard.Wrap(handler, nil).ServeHTTP(w, r)
			if w.Code != c.status || reached != (c.status == 200) ||
				w.Header().Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("got %d %s with %v, and reached is %t; want %d", w.Code, w.Body, w.Header(), reached, c.status)
			}
			if got := w.Header().Get("Access-Control-Allow-Origin"); (got != "") != c.allowsTheOriginToSee {
				t.Errorf("Access-Control-Allow-Origin is %q", got)
			}
		})
	}
}

func TestABodyOfUnknownLengthIsCutOff(t *testing.T) {
	guard, _ := webguard.New(webguard.Config{MaxBody: 8})
	r := httptest.NewRequestWithContext(t.Context(), "POST", "http://localhost/",
		io.MultiReader(strings.NewReader("123456789")))
	var err error
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, err = io.ReadAll(r.Body) })
	guard.Wrap(handler, nil).ServeHTTP(httptest.NewRecorder(), r)
	if err == nil {
		t.Error("the whole body was read")
	}
}

func TestBadSettingsNameTheirFlag(t *testing.T) {
	badOrigins := []string{
		"*",
		"localhost:3000",
		"http://a.example/app",
		"https://*.example",
		"null",
		"http://u@a.example",
	}
	for _, origin := range badOrigins {
		_, err := webguard.New(webguard.Config{Origins: []string{origin}})
		if err == nil || !strings.Contains(err.Error(), "--cors-origins") {
			t.Errorf("origin %q: got %v", origin, err)
		}
	}
	for _, host := range []string{"mesh:7422", "http://mesh", "*.example"} {
		_, err := webguard.New(webguard.Config{Hosts: []string{host}})
		if err == nil || !strings.Contains(err.Error(), "--http-hosts") {
			t.Errorf("host %q: got %v", host, err)
		}
	}
}
