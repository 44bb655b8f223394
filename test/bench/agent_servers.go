package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// `make bench` installs the programs where it can.
const (
	agentPython  = ".tools/agent/bin/python"
	agentUvicorn = ".tools/agent/bin/uvicorn"
	agentPySpy   = ".tools/agent/bin/py-spy"
	agentProject = "test/bench/peers/agent"
)

// noTracing keeps the caller's LangSmith settings from reaching the graphs.
var noTracing = []string{
	"LANGSMITH_TRACING=false", "LANGSMITH_TRACING_V2=false", "LANGCHAIN_TRACING=false", "LANGCHAIN_TRACING_V2=false",
}

// agentServer is a system that serves the agent through LangGraph's HTTP API.
type agentServer struct {
	address   string
	processes []*service
}

// serving starts a system, and keeps it up while use runs.
type serving func(ctx context.Context, use func(*agentServer) error) error

func (m *mesh) asAgentServer() *agentServer {
	return &agentServer{address: m.coordinator.http, processes: m.processes}
}

func serveGoAgent(_ context.Context, use func(*agentServer) error) error {
	m, err := startServices(onRedis, nil)
	defer m.stop()
	if err != nil {
		return err
	}
	if err := m.startWorker("-agents"); err != nil {
		return err
	}
	return use(m.asAgentServer())
}

func servePythonAgent(_ context.Context, use func(*agentServer) error) error {
	return withProject("langgraph.json", func(m *mesh) error { return use(m.asAgentServer()) })
}

// withProject serves a project file of agentProject on a new mesh, from one Python process for each core.
func withProject(file string, use func(*mesh) error) error {
	if err := installed(agentPython); err != nil {
		return err
	}
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	m, err := startServices(onRedis, nil)
	defer m.stop()
	if err != nil {
		return err
	}
	gateway, err := m.startService("nodeworker", "--address", m.coordinator.address)
	if err != nil {
		return err
	}
	gateway.name = "gateway"
	// The SDK to measure is this checkout's, whichever one made the environment.
	env := []string{"STEPMESH_GATEWAY=" + gateway.address, "PYTHONPATH=" + filepath.Join(root, "sdk/python/src")}
	for i := range runtime.NumCPU() {
		worker, err := testenv.Start(testenv.Command{
			Path:      filepath.Join(root, agentPython),
			Args:      []string{"-m", "stepmesh", "serve", filepath.Join(agentProject, file)},
			Env:       slices.Concat(env, noTracing),
			LogFile:   filepath.Join(m.dir, fmt.Sprint("python", i, ".log")),
			ReadyText: " serves ",
		})
		if err != nil {
			return err
		}
		m.processes = append(m.processes, &service{Process: worker, name: "python"})
	}
	return use(m)
}

// serveAegraWithRedis is the set-up that Aegra advises for production.
func serveAegraWithRedis(ctx context.Context, use func(*agentServer) error) error {
	dir, err := os.MkdirTemp("", "stepmesh-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// Aegra's runs and checkpoints are in Postgres, so its Redis is spared the append-only file.
	redis, err := testenv.StartRedis(dir, "--appendonly", "no")
	if err != nil {
		return err
	}
	defer redis.Kill()
	settings := []string{"REDIS_BROKER_ENABLED=true", "REDIS_URL=" + redis.URL}
	return serveAegra(ctx, settings, func(server *agentServer) error {
		server.processes = append(server.processes, &service{Process: redis.Process, name: "redis"})
		return use(server)
	})
}

// serveAegraWithoutRedis is Aegra's set-up for a single instance, which does not recover runs after a crash.
func serveAegraWithoutRedis(ctx context.Context, use func(*agentServer) error) error {
	return serveAegra(ctx, []string{"REDIS_BROKER_ENABLED=false"}, use)
}

func serveAegra(ctx context.Context, settings []string, use func(*agentServer) error) error {
	if err := installed(agentUvicorn); err != nil {
		return fmt.Errorf("%w; Aegra needs Python 3.12", err)
	}
	return withPostgres(func(postgres *testenv.PostgresServer) error {
		dir, err := os.MkdirTemp("", "stepmesh-bench-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		aegra, err := startAegra(dir, slices.Concat(settings, []string{"DATABASE_URL=" + postgres.URL}))
		if err != nil {
			return err
		}
		defer aegra.Kill()
		processes := []*service{aegra, {Process: postgres.Process, name: "postgres"}}
		return use(&agentServer{address: aegra.address, processes: processes})
	})
}

func startAegra(dir string, settings []string) (*service, error) {
	root, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	address, err := testenv.FreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address) // it is well formed
	process, err := testenv.Start(testenv.Command{
		Path: filepath.Join(root, agentUvicorn),
		Args: []string{"aegra_api.main:app", "--host", host, "--port", port, "--no-access-log"},
		Env: slices.Concat(settings, noTracing, []string{
			"AEGRA_CONFIG=" + filepath.Join(root, agentProject, "langgraph.json"),
			"HOST=" + host,
			"PORT=" + port,
			"ENV_MODE=PRODUCTION",
			"LOG_LEVEL=WARNING",
			"AUTH_TYPE=noop",
			"OTEL_TARGETS=",
			"OTEL_CONSOLE_EXPORT=false",
		}),
		LogFile: filepath.Join(dir, "aegra.log"),
		Ready: func(ctx context.Context) error {
			probe := service{name: "aegra", http: address}
			_, err := probe.get(ctx, "/ready")
			return err
		},
	})
	return &service{Process: process, name: "aegra", address: address}, err
}
