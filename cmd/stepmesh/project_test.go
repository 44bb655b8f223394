package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/auth"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// site is an HTTP port.
type site struct {
	t       *testing.T
	address string
}

// answers takes a request such as "GET /ok", and headers as name, value, name, value.
func (s site) answers(want int, request string, headers ...string) http.Header {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+path, strings.NewReader("{}"))
	if err != nil {
		s.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		s.t.Errorf("%s %q: got %s, want %d", request, headers, response.Status, want)
	}
	return response.Header
}

func TestAuthLocksTheRestOfThePortAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	port := site{t, testenv.Address(t)}
	start := func() (*testenv.Process, shell, string) {
		address := testenv.Address(t)
		dev := testenv.Run(t, testenv.Command{
			Path: binary, Args: []string{"dev", "--listen", address, "--http", port.address, "--data", data},
			ReadyText: "Stepmesh is ready", Ready: healthIs(port.address, http.StatusOK),
		})
		return dev, shell{t: t, env: []string{"STEPMESH_ADDRESS=" + address}}, address
	}
	dev, user, address := start()
	kept, err := os.ReadFile(filepath.Join(data, "operator.token"))
	token := strings.TrimSpace(string(kept))
	if err != nil || !strings.Contains(dev.LogTail(), "/console/#token="+token) {
		t.Fatalf("dev did not hand over its token: %v, in %s", err, dev.LogTail())
	}
	others := []string{
		"POST /console/api/SearchThreads", "GET /metrics", "GET /debug/vars", "GET /pools/default/default",
	}
	for _, request := range others {
		port.answers(http.StatusOK, request)
	}
	port.answers(http.StatusFound, "GET /")

	everyone := func(context.Context, *http.Request) (*auth.User, error) { return &auth.User{Identity: "ada"}, nil }
	t.Run("with a worker", func(t *testing.T) {
		serve(t, nodeworker.Config{Address: address, Auth: &auth.Rules{Authenticate: everyone}}, testGraphs()...)
		user.ok("project").prints("workers that have it: 1")
		user.exits(exitBadInput, "project", "reset", "--turn-off-auth").says("stop the workers")
		port.answers(http.StatusOK, "POST /threads/search")

		const page = "http://localhost:3000"
		allowed := port.answers(http.StatusOK, "POST /threads/search", "Origin", page).
			Get("Access-Control-Allow-Origin")
		if allowed != page {
			t.Errorf("a local page may not read the API: %q", allowed)
		}
		port.answers(http.StatusForbidden, "POST /threads/search", "Origin", "https://other.example")
		port.answers(http.StatusForbidden, "POST /console/api/SearchThreads", "Origin", page, "Authorization",
			"Bearer "+token)
	})

	if err := dev.Stop(20 * time.Second); err != nil {
		t.Fatal(err)
	}
	_, user, _ = start()
	port.answers(http.StatusServiceUnavailable, "POST /threads/search")
	port.answers(http.StatusOK, "POST /threads/search", access.OperatorHeader, token)
	port.answers(http.StatusUnauthorized, "POST /threads/search", "X-Stepmesh-Namespace", "other")
	for _, request := range others {
		port.answers(http.StatusUnauthorized, request)
		port.answers(http.StatusUnauthorized, request, "Authorization", "Bearer ada")
		port.answers(http.StatusOK, request, "Authorization", "Bearer "+token)
	}
	user.exits(exitFailed, "doctor").prints("no worker has its auth")
	user.ok("project", "reset").prints("users get 503")
	user.ok("project", "reset", "--turn-off-auth").prints("off")
	port.answers(http.StatusOK, "POST /threads/search")
	port.answers(http.StatusOK, "GET /metrics")
}
