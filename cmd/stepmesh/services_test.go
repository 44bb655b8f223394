package main

import (
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func TestServicesApart(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t, "--appendonly", "no", "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
	nats := testenv.NATS(t)
	redis.Kill()
	store := testenv.Address(t)
	storeHealth := testenv.Address(t)
	address := testenv.Address(t)
	health := testenv.Address(t)
	checkpointsvc := testenv.Run(t, testenv.Command{
		Path: binary, Args: []string{"checkpointsvc", "--listen", store, "--http", storeHealth, "--redis", redis.URL},
		Ready: healthIs(storeHealth, http.StatusServiceUnavailable),
	})
	coordinator := testenv.Run(t, testenv.Command{
		Path: binary, Args: []string{"coordinator"},
		Env: []string{
			"STEPMESH_COORDINATOR_LISTEN=" + address, "STEPMESH_LISTEN=" + store, "STEPMESH_HTTP=" + health,
			"STEPMESH_CHECKPOINTS=" + store, "STEPMESH_NATS=" + nats.URL, "STEPMESH_LOG_FORMAT=json", "STEPMESH_LEASE=",
		},
		Ready: healthIs(health, http.StatusServiceUnavailable),
	})
	user := shell{t: t, env: []string{"STEPMESH_ADDRESS=" + address}}
	user.exits(exitFailed, "doctor").prints("a coordinator answers at "+address, "failed")

	if err := redis.Restart(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, healthIs(storeHealth, http.StatusOK))
	testenv.Eventually(t, healthIs(health, http.StatusOK))
	serve(t, nodeworker.Config{Address: address}, testGraphs()...)
	user.ok("run", "hello", ada).gives("log.#", "2")
	user.exits(exitFailed, "doctor").prints("failed   redis eviction", "allkeys-lru")
	if err := redis.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", "noeviction").Err(); err != nil {
		t.Fatal(err)
	}
	user.ok("doctor").prints("warning  redis persistence", "appendonly")
	expect(t, user.json(`0.pools.#(name=="default").workers`, "doctor"), "1")
	nobody := testenv.Address(t)
	user.exits(exitFailed, "doctor", "--address", address+","+nobody).
		prints("a coordinator answers at "+address, "no coordinator answers at "+nobody)

	for _, service := range []*testenv.Process{coordinator, checkpointsvc} {
		if err := service.Stop(20 * time.Second); err != nil {
			t.Errorf("SIGTERM gave %v", err)
		}
	}
	lines := strings.Split(coordinator.LogTail(), "\n")
	if last := lines[len(lines)-1]; !gjson.Valid(last) || !gjson.Get(last, "msg").Exists() {
		t.Errorf("the log is not JSON: %s", last)
	}
}

func TestDevKeepsAPausedThreadOverARestart(t *testing.T) {
	t.Parallel()
	m := startServed(t, "--lease", "500ms", "--grace", "500ms", "--namespace", "shop")
	log := m.dev.LogTail()
	if !strings.Contains(log, "export STEPMESH_ADDRESS="+m.address) || !strings.Contains(log, "/console/?ns=shop") {
		t.Errorf("dev does not say how to reach it:\n%s", log)
	}
	paused := m.exits(exitPaused, "run", "ask", ada)
	if err := m.dev.Restart(); err != nil {
		t.Fatal(err)
	}
	paused.paste().ends(0).gives("log", `["hello Ada","text"]`)
}

func TestBadSettingsNameTheFlag(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	taken := listener.Addr().String()
	nobody := testenv.Address(t)
	file := writeFile(t, "file", "")
	user := shell{
		t:   t,
		env: []string{"STEPMESH_LISTEN=127.0.0.1:0", "STEPMESH_HTTP=127.0.0.1:0", "STEPMESH_DEV_DATA=" + t.TempDir()},
	}
	coordinator := []string{"coordinator", "--checkpoints", nobody, "--nats", "nats://" + nobody}
	for _, bad := range []struct {
		code int
		args []string
		says string
	}{
		{exitFailed, []string{"dev", "--listen", taken}, "--listen: "},
		{exitFailed, []string{"dev", "--http", taken}, "--http: "},
		{exitFailed, []string{"checkpointsvc", "--data", t.TempDir(), "--listen", taken}, "--listen: "},
		{exitFailed, slices.Concat(coordinator, []string{"--listen", "nonsense"}), "--listen: "},
		{exitBadInput, slices.Concat(coordinator, []string{"--lease", "1ms"}), "--lease must be at least"},
		{exitBadInput, slices.Concat(coordinator, []string{"--nats-ca-file", "missing.pem"}), "--nats-ca-file"},
		{exitBadInput, slices.Concat(coordinator, []string{"--nats", "nats://user:secret@[bad"}), "--nats: "},
		{exitBadInput, []string{"dev", "--nats", "nats://user:secret@[bad"}, "--nats"},
		{
			exitBadInput,
			[]string{"dev", "--max-active-bytes", "1MiB"},
			"--max-active-bytes must be at least --max-bytes",
		},
		{exitBadInput, []string{"dev", "--max-bytes", "lots"}, "--max-bytes"},
		{exitBadInput, []string{"dev", "--thread-ttl=-1s"}, "--thread-ttl"},
		{exitBadInput, []string{"dev", "--log-level", "loud"}, "--log-level"},
		{exitBadInput, []string{"dev", "--data", file}, "--data: "},
		{exitBadInput, []string{"dev", "--redis", "http://:secret@" + nobody}, "--redis: "},
		{exitBadInput, []string{"dev", "--postgres", "postgres://me:1/secret@" + nobody}, "--postgres: "},
		{exitBadInput, []string{"dev", "--postgres", "postgres://" + nobody, "--redis", nobody}, "not both"},
		{exitBadInput, []string{"dev", "--postgres", "postgres://" + nobody, "--no-sync"}, "not for --postgres"},
		{exitBadInput, []string{"dev", "--postgres", "postgres://" + nobody, "--wait-fsync"}, "need --redis"},
		{exitBadInput, []string{"dev", "--wait-fsync"}, "need --redis"},
		{exitBadInput, []string{"dev", "--address", nobody}, "--address is for client commands"},
		{
			exitBadInput,
			[]string{"dev", "--auth-file", "STEPMESH_TOKENS.yaml"},
			"--auth-file: open STEPMESH_TOKENS.yaml",
		},
		{exitBadInput, []string{"nodeworker", "--max-bytes", "0"}, "--max-bytes must be from"},
		{exitBadInput, []string{"nodeworker", "--drain-timeout=-1s"}, "--drain-timeout must not be negative"},
		{exitBadInput, []string{"checkpointsvc"}, "--redis and --data"},
	} {
		p := user.exits(bad.code, bad.args...).says(bad.says)
		if strings.Contains(p.stderr.String(), "secret") {
			t.Errorf("a password shows in %s", p)
		}
	}
}

func TestVariablesStayWithTheirCommand(t *testing.T) {
	t.Parallel()
	m := startServed(t)
	m.env = append(m.env, "STEPMESH_RUN_THREAD=chosen", "STEPMESH_RUN_METADATA={\"a\":1}", "STEPMESH_GRAPH=other",
		"STEPMESH_JSON=true", "STEPMESH_LEASE=nonsense")
	m.ok("run", "hello", ada)
	expect(t, m.ok("threads").lines().Get("#.id"), `["chosen"]`)
	m.ok("run", "--help").prints("$STEPMESH_RUN_THREAD", "$STEPMESH_ADDRESS")
}
