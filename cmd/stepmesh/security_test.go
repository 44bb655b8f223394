package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/security"
	"github.com/stepmesh/stepmesh/tool"
)

type gated struct {
	Starts int `json:"starts" reducer:"sum"`
}

// gatedGraph has one node, which reports that it has begun and then waits to be let go.
func gatedGraph(name string, begun chan<- struct{}, release <-chan struct{}, options ...graph.Option) *graph.Graph {
	b := graph.New[gated](name)
	b.Node("wait", func(ctx context.Context, s *gated) (graph.Update, error) {
		begun <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return graph.Update{graph.Set(&s.Starts, 1)}, context.Cause(ctx)
	}, options...)
	b.Edge(graph.Start, "wait")
	return b.MustCompile()
}

func connect(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	c, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func replaceFile(t *testing.T, path string, text []byte) {
	t.Helper()
	if err := errors.Join(os.WriteFile(path+".new", text, 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}

func TestATokenImpliesItsNamespace(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	file := filepath.Join(t.TempDir(), "auth.yaml")
	shopToken := createToken(s, file, "a", "--role=admin", "--namespace=shop")
	rootToken := createToken(s, file, "b", "--role=admin", "--namespace=*")
	m := startDev(t, "--auth-file", file, "--no-sync")
	shop := shell{t: t, env: []string{"STEPMESH_ADDRESS=" + m.address, "STEPMESH_TOKEN=" + shopToken}}
	root := shell{t: t, env: []string{"STEPMESH_ADDRESS=" + m.address, "STEPMESH_TOKEN=" + rootToken}}
	shop.ok("graphs").says("the token's namespace")

	release := make(chan struct{})
	close(release)
	config := nodeworker.Config{Address: m.address, Security: security.Config{Token: shopToken}}
	serve(t, config, gatedGraph("g", make(chan struct{}, 1), release))
	shop.ok("run", "g", "{}", "--thread=t")
	root.ok("state", "t", "--namespace=shop")
	root.exits(exitNotFound, "state", "t")
	shop.exits(exitRefused, "state", "t", "--namespace=default")
}

func TestANamespaceSeesNothingOfAnother(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	file := filepath.Join(t.TempDir(), "auth.yaml")
	ourToken := createToken(s, file, "a", "--role=admin", "--namespace=ours")
	theirToken := createToken(s, file, "b", "--role=admin", "--namespace=theirs")
	m := startDev(t, "--auth-file", file, "--no-sync")
	as := func(namespace, token string) shell {
		return shell{
			t: t,
			env: []string{
				"STEPMESH_ADDRESS=" + m.address,
				"STEPMESH_NAMESPACE=" + namespace,
				"STEPMESH_TOKEN=" + token,
			},
		}
	}
	ours := as("ours", ourToken)
	theirs := as("theirs", theirToken)
	intruder := as("ours", theirToken)
	begun := make(chan struct{}, 10)
	noon := tool.New("clock", "", func(context.Context, struct{}) (string, error) { return "noon", nil })
	config := nodeworker.Config{
		Address:   m.address,
		Namespace: "ours",
		Tools:     []*tool.Tool{noon},
		Security:  security.Config{Token: ourToken},
	}
	serve(t, config, gatedGraph("g", begun, nil))
	ours.ok("run", "g", "{}", "--thread=secret", "--detach")
	ours.ok("store", "put", "users", "ada", `{"plan":"secret"}`)
	<-begun

	for _, list := range [][]string{{"graphs"}, {"threads"}, {"tools"}, {"store", "search"}} {
		if ours.json("#", list...).Int() != 1 || theirs.json("#", list...).Int() != 0 {
			t.Errorf("%s must list one entry in its own namespace, and none in the other", list)
		}
	}
	expect(t, theirs.json("0", "workers"), `{"pools":[],"workers":[]}`)
	theirs.exits(exitNotFound, "state", "secret")
	theirs.exits(exitNotFound, "tools", "call", "clock")
	existing := intruder.exits(exitRefused, "state", "secret")
	missing := intruder.exits(exitRefused, "state", "none")
	if existing.stderr.String() != missing.stderr.String() {
		t.Errorf("the refusals differ:\n%s\n%s", existing, missing)
	}

	// The same graph in the other namespace has the same version, but a queue of its own.
	ours.ok("run", "g", "{}", "--thread=second", "--detach")
	<-begun
	theirsBegun := make(chan struct{}, 10)
	config = nodeworker.Config{Address: m.address, Namespace: "theirs", Security: security.Config{Token: theirToken}}
	serve(t, config, gatedGraph("g", theirsBegun, nil))
	theirs.ok("run", "g", "{}", "--thread=secret", "--detach")
	<-theirsBegun
	expect(t, ours.json("0.pools.0.running_tasks", "workers"), "2")
	expect(t, theirs.json("0.pools.0.running_tasks", "workers"), "1")
}

func TestTokensRotateUnderARunningTask(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	file := filepath.Join(t.TempDir(), "auth.yaml")
	old := createToken(s, file, "old", "--role=admin")
	held := security.Config{TokenFile: writeFile(t, "token", "\ufeff"+old+"\r\n")}
	m := startDev(t, "--auth-file", file, "--no-sync")
	begun := make(chan struct{}, 10)
	release := make(chan struct{})
	serve(t, nodeworker.Config{Address: m.address, Security: held}, gatedGraph("g", begun, release))
	rotating := connect(t, client.Config{Address: m.address, Security: held})
	stuck := connect(t, client.Config{Address: m.address, Security: security.Config{Token: old}})
	run, err := rotating.Start(t.Context(), client.Request{Graph: "g", Thread: "t", Input: gated{}})
	if err != nil {
		t.Fatal(err)
	}
	<-begun
	watch := func(c *client.Client) <-chan error {
		ended := make(chan error, 1)
		opened := make(chan struct{}, 100)
		go func() {
			var last error
			for _, last = range c.Watch(t.Context(), "t", run.GetId(), client.WatchOptions{}) {
				opened <- struct{}{}
			}
			ended <- last
		}()
		<-opened
		return ended
	}
	rotatingWatch := watch(rotating)
	stuckWatch := watch(stuck)

	fresh := createToken(s, file, "new", "--role=admin")
	checker := connect(t, client.Config{Address: m.address, Security: security.Config{Token: fresh}})
	testenv.Eventually(t, func(ctx context.Context) error {
		_, err := checker.Graphs(ctx)
		return err
	})
	replaceFile(t, held.TokenFile, []byte(fresh))
	listed := m.with("").start("--json", "--token", fresh, "workers").ends(0).lines()
	before := listed.Get("0.workers.0.connected_at").Time()
	s.ok("tokens", "revoke", file, "old")
	if err := <-stuckWatch; client.Code(err) != fault.Unauthenticated {
		t.Errorf("a stream with the revoked token ended with %v", err)
	}
	testenv.Eventually(t, func(ctx context.Context) error {
		fleet, err := checker.Workers(ctx)
		if len(fleet.GetWorkers()) == 0 || !fleet.GetWorkers()[0].GetConnectedAt().AsTime().After(before.Add(1e9)) {
			return errors.Join(err, errors.New("the worker has not connected with its new token"))
		}
		return nil
	})
	close(release)
	if err := <-rotatingWatch; err != nil || len(begun) > 0 {
		t.Errorf("the run ended with %v, after %d more starts", err, len(begun))
	}

	// A broken file changes nothing.
	replaceFile(t, file, []byte("tokens: ["))
	testenv.Eventually(t, func(ctx context.Context) error {
		if _, err := checker.Graphs(ctx); err != nil {
			t.Fatal(err)
		}
		return logHas(m.dev, "last good contents")
	})
}

func logHas(p *testenv.Process, text string) error {
	if !strings.Contains(p.LogTail(), text) {
		return fmt.Errorf("no %q in the log", text)
	}
	return nil
}

func TestMutualTLSFollowsItsFiles(t *testing.T) {
	t.Parallel()
	first := testenv.TLS(t)
	second := testenv.TLS(t)
	address := testenv.Address(t)
	served := *testenv.TLS(t)
	install := func(from *testenv.Certificates) {
		for target, source := range map[string]string{
			served.CAFile:         from.CAFile,
			served.ServerCertFile: from.ServerCertFile,
			served.ServerKeyFile:  from.ServerKeyFile,
		} {
			text, err := os.ReadFile(source)
			if err != nil {
				t.Fatal(err)
			}
			replaceFile(t, target, text)
		}
	}
	install(first)
	testenv.Run(t, testenv.Command{Path: binary, ReadyText: "Stepmesh is ready", Args: []string{
		"dev", "--listen", address, "--http=", "--data", t.TempDir(), "--no-sync", "--require-client-cert",
		"--tls-ca-file", served.CAFile, "--tls-cert-file", served.ServerCertFile,
		"--tls-key-file", served.ServerKeyFile,
	}})
	holding := func(certs *testenv.Certificates) security.Config {
		return security.Config{
			TLSCAFile:   certs.CAFile,
			TLSCertFile: certs.ClientCertFile,
			TLSKeyFile:  certs.ClientKeyFile,
		}
	}
	reach := func(ctx context.Context, config security.Config) error {
		c, err := client.New(client.Config{Address: address, Security: config})
		if err == nil {
			defer c.Close()
			_, err = client.Invoke[gated](ctx, c, client.Request{Graph: "g", Input: gated{}})
		}
		return err
	}
	open := make(chan struct{})
	close(open)
	serve(t, nodeworker.Config{Address: address, Security: holding(first)},
		gatedGraph("g", make(chan struct{}, 100), open))
	if err := reach(t.Context(), holding(first)); err != nil {
		t.Fatal(err)
	}
	misnamed := holding(first)
	unsigned := holding(second)
	misnamed.TLSServerName = "other.invalid"
	unsigned.TLSCAFile = first.CAFile
	for name, config := range map[string]security.Config{
		"no TLS":                  {},
		"no certificate":          {TLSCAFile: first.CAFile},
		"another authority":       holding(second),
		"another name":            misnamed,
		"an unsigned certificate": unsigned,
	} {
		if err := reach(t.Context(), config); client.Code(err) != fault.Unavailable {
			t.Errorf("with %s: %v", name, err)
		}
	}
	install(second)
	testenv.Eventually(t, func(ctx context.Context) error { return reach(ctx, holding(second)) })
	if reach(t.Context(), holding(first)) == nil {
		t.Error("the old certificate still works")
	}
}

func TestABadSecuritySettingStopsAService(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	data := t.TempDir()
	certs := testenv.TLS(t)
	for _, service := range [][]string{
		{"coordinator"},
		{"nodeworker"},
		{"checkpointsvc", "--data", data},
		{"dev", "--data", data, "--http="},
	} {
		s.exits(exitBadInput, append(service, "--listen=0.0.0.0:0")...).says("--auth-file", "--allow-unauthenticated")
	}
	for says, flags := range map[string][]string{
		"--http: ":          {"--http=:0"},
		"--auth-file: open": {"--auth-file", filepath.Join(data, "none")},
		"auth.yaml:2:15: the role must be one of": {
			"--auth-file",
			writeFile(t, "auth.yaml", "tokens:\r\n  - {name: a, role: root}"),
		},
		"--tls-cert-file and --tls-key-file": {
			"--tls-cert-file",
			certs.ServerCertFile,
			"--tls-key-file",
			certs.ClientKeyFile,
		},
		"needs --tls-cert-file":                     {"--tls"},
		"holds no certificate":                      {"--tls-ca-file", certs.ServerKeyFile},
		"--require-client-cert needs --tls-ca-file": {"--require-client-cert"},
		"--token-file must hold one token":          {"--token-file", writeFile(t, "token", "\n")},
	} {
		s.exits(exitBadInput, append([]string{"coordinator", "--listen=127.0.0.1:0"}, flags...)...).says(says)
	}
}

func TestTheFirstTokenIsMadeBeforeItsFileExists(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	authFile := filepath.Join(folder, "auth.yaml")
	user := shell{t: t, env: []string{"STEPMESH_TOKEN_FILE=" + filepath.Join(folder, "missing.token")}}
	user.ok("tokens", "create", authFile, "first", "--role", "admin")
	user.ok("tokens", authFile).prints("first")
	user.ok("version")
	user.exits(2, "threads").says("missing.token")
}
