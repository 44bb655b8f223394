package main

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/security"
)

// apart is a store and NATS for coordinators that are started one by one.
type apart struct {
	t     *testing.T
	store string
	nats  *testenv.NATSServer
	env   []string
}

func startApart(t *testing.T, storeFlags ...string) apart {
	t.Helper()
	m := apart{t: t, store: testenv.Address(t), nats: testenv.NATS(t)}
	testenv.Run(t, testenv.Command{
		Path: binary,
		Args: append([]string{"checkpointsvc", "--listen", m.store, "--data", t.TempDir(), "--no-sync"}, storeFlags...),
	})
	return m
}

func (m apart) coordinator(flags ...string) (address string, _ *testenv.Process) {
	m.t.Helper()
	address = testenv.Address(m.t)
	web := testenv.Address(m.t)
	return address, testenv.Run(m.t, testenv.Command{
		Path: binary, Env: m.env, Ready: healthIs(web, http.StatusOK),
		Args: append([]string{
			"coordinator", "--listen", address, "--http", web, "--checkpoints", m.store, "--nats", m.nats.URL,
		}, flags...),
	})
}

func awaitLog(t *testing.T, p *testenv.Process, text string) {
	t.Helper()
	testenv.Eventually(t, func(context.Context) error { return logHas(p, text) })
}

func TestACoordinatorThatCannotUseAnotherSaysWhy(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	ownerFile := filepath.Join(t.TempDir(), "auth.yaml")
	frontFile := filepath.Join(t.TempDir(), "auth.yaml")
	known := createToken(s, ownerFile, "a", "--role=admin", "--namespace=*")
	unknown := createToken(s, frontFile, "b", "--role=admin", "--namespace=*")
	for name, c := range map[string]struct {
		ownerFlags, frontFlags []string
		says                   string
	}{
		"a refused token": {
			[]string{"--auth-file", ownerFile},
			[]string{"--token", unknown},
			"refuses this coordinator's own token",
		},
		"a wrong address": {[]string{"--advertise", testenv.Address(t)}, nil, "check its --advertise"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startApart(t)
			begun := make(chan struct{}, 10)
			owner, _ := m.coordinator(c.ownerFlags...)
			front, log := m.coordinator(c.frontFlags...)
			s := shell{t: t, env: []string{"STEPMESH_TOKEN=" + known}}
			config := nodeworker.Config{Address: owner, Security: security.Config{Token: known}}
			serve(t, config, gatedGraph("g", begun, nil))
			s.ok("--address", owner, "run", "g", "{}", "--thread=t", "--detach")
			<-begun

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := connect(t, client.Config{Address: front, Patience: time.Millisecond}).Explain(ctx, "t")
			if client.Code(err) != fault.Unavailable || !strings.Contains(err.Error(), c.says) {
				t.Errorf("a call for the other's thread ended with %v", err)
			}
			awaitLog(t, log, c.says)
			s.exits(exitFailed, "--address", front, "doctor").prints(c.says)
		})
	}
}

func TestWhyNamesAServiceThatIsOutOfReach(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	file := filepath.Join(t.TempDir(), "auth.yaml")
	token := createToken(s, file, "a", "--role=admin", "--namespace=*")
	m := startApart(t, "--auth-file", file)
	address, log := m.coordinator("--token", token)
	s.env = []string{"STEPMESH_ADDRESS=" + address}
	serve(t, nodeworker.Config{Address: address}, gatedGraph("g", make(chan struct{}, 10), nil))
	m.nats.Kill()
	awaitLog(t, log, "lost NATS")
	s.ok("run", "g", "{}", "--thread=t", "--detach")
	s.awaitReason("t", "queue", "not connected to NATS")

	// This one never gets a lease.
	refused := testenv.Address(t)
	testenv.Run(t, testenv.Command{Path: binary, ReadyText: "the token is not known", Args: []string{
		"coordinator", "--listen", refused, "--checkpoints", m.store, "--nats", m.nats.URL, "--token=wrong",
	}})
	s.ok("--address", refused, "why", "t").prints("store: ", "the token is not known")
}
