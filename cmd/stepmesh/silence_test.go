package main

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func TestWhatCannotConnectLogsTheCause(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	file := filepath.Join(t.TempDir(), "auth.yaml")
	token := createToken(s, file, "own", "--role=admin", "--namespace=*")
	m := startApart(t, "--auth-file", file)
	locked := testenv.NATS(t, "--user", "mesh", "--pass", "right")
	address, coordinator := m.coordinator("--token", token)
	m.coordinator("--token", token, "--advertise", testenv.Address(t))
	worker := testenv.Run(t, testenv.Command{Path: binary, Args: []string{
		"toolsvc", "--address", address, "--nats", "nats://mesh:mistyped@" + locked.Address,
		"--config", writeFile(t, "tools.yaml", httpToolFile),
	}})
	awaitLog(t, worker, "Authorization Violation")
	awaitLog(t, worker, "cannot be reached at the address it advertises")
	if logHas(worker, "mistyped") == nil {
		t.Error("the log holds a password")
	}

	createToken(s, file, "other", "--role=reader")
	s.ok("tokens", "revoke", file, "own")
	awaitLog(t, coordinator, "the token is not known")
}

func TestAnAddressThatNobodyCouldUseIsNotAdvertised(t *testing.T) {
	t.Parallel()
	m := startApart(t)
	for _, flag := range []string{
		"--advertise=coordinator", "--advertise=0.0.0.0:7420", "--advertise=:7420", "--advertise=host:0",
		"--advertise-nats=nats://a b",
	} {
		name, _, _ := strings.Cut(flag, "=")
		shell{t: t}.exits(exitBadInput, "coordinator", "--listen=127.0.0.1:0", "--checkpoints", m.store, "--nats",
			m.nats.URL, flag).says(name + " must be")
	}
}

func TestACachedReplyCostsNoTokens(t *testing.T) {
	t.Parallel()
	type chat struct {
		Messages []graph.Message `json:"messages" reducer:"messages"`
	}
	b := graph.New[chat]("chat")
	b.Node("model", func(_ context.Context, s *chat) (graph.Update, error) {
		var reply graph.Message
		err := reply.UnmarshalJSON([]byte(`{"role":"assistant","content":"Hi","usage_metadata":{"input_tokens":7}}`))
		return graph.Update{graph.Set(&s.Messages, []graph.Message{reply})}, err
	}, graph.Cache(time.Hour))
	b.Edge(graph.Start, "model")
	web := testenv.Address(t)
	address := testenv.Address(t)
	testenv.Run(t, testenv.Command{
		Path:  binary,
		Args:  []string{"dev", "--listen", address, "--http", web, "--data", t.TempDir(), "--no-sync"},
		Ready: healthIs(web, http.StatusOK),
	})
	serve(t, nodeworker.Config{Address: address}, b.MustCompile())
	for range 2 {
		shell{t: t}.ok("--address", address, "run", "chat", "{}")
	}
	_, metrics := get(t, http.DefaultClient, "http://"+web+"/metrics", "")
	if !strings.Contains(metrics, `direction="input",mesh_namespace="default"} 7`+"\n") {
		t.Error("the reply's 7 tokens were not counted exactly once")
	}
}
