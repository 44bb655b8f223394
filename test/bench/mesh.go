package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// service is a process of the mesh.
type service struct {
	*testenv.Process
	name, address, http string
}

type mesh struct {
	dir                        string
	flags                      []string
	redis                      *testenv.RedisServer
	nats                       *testenv.NATSServer
	store, coordinator, worker *service
	client                     *client.Client
	// inheritedThreads is GOMAXPROCS as the peers get it.
	inheritedThreads string
	// processes are in order of starting.
	processes []*service
}

// onRedis, in place of a PostgreSQL's URL, gives a mesh a Redis of its own.
const onRedis = ""

// memoryLimits are those of the manifests.
var memoryLimits = map[string][]string{
	"coordinator":   {"GOMEMLIMIT=1800MiB"},
	"checkpointsvc": {"GOMEMLIMIT=900MiB"},
	"nodeworker":    {"GOMEMLIMIT=900MiB"},
}

// startMesh returns a mesh to stop even if it fails.
func startMesh(postgres string, flags []string) (*mesh, error) {
	m, err := startServices(postgres, flags)
	if err != nil {
		return m, err
	}
	if err := m.startWorker(); err != nil {
		return m, err
	}
	m.client, err = client.New(client.Config{Address: m.coordinator.address})
	return m, err
}

// startServices returns a mesh with no worker and no client, to stop even if it fails.
func startServices(postgres string, flags []string) (m *mesh, err error) {
	m = &mesh{flags: flags, inheritedThreads: os.Getenv("GOMAXPROCS")}
	if *threads > 0 {
		_ = os.Setenv("GOMAXPROCS", strconv.Itoa(*threads)) // the name is valid
	}
	m.dir, err = os.MkdirTemp("", "stepmesh-bench-")
	if err != nil {
		return m, err
	}
	storage := []string{"--postgres", postgres}
	if postgres == onRedis {
		m.redis, err = testenv.StartRedis(filepath.Join(m.dir, "redis"))
		if err != nil {
			return m, err
		}
		m.processes = append(m.processes, &service{Process: m.redis.Process, name: "redis"})
		storage = []string{"--redis", m.redis.URL}
	}
	m.nats, err = testenv.StartNATS(filepath.Join(m.dir, "nats"))
	if err != nil {
		return m, err
	}
	m.processes = append(m.processes, &service{Process: m.nats.Process, name: "nats"})
	m.store, err = m.startService("checkpointsvc", storage...)
	if err != nil {
		return m, err
	}
	m.coordinator, err = m.addCoordinator()
	return m, err
}

// startWorker runs this program as the Go worker, with any further flags.
func (m *mesh) startWorker(flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	m.worker = &service{name: "worker"}
	m.worker.http, err = testenv.FreeAddress()
	if err != nil {
		return err
	}
	m.worker.Process, err = testenv.Start(testenv.Command{
		Path: self,
		Args: append([]string{"-worker", m.worker.http}, flags...),
		Env: []string{
			"STEPMESH_ADDRESS=" + m.coordinator.address,
			"STEPMESH_SLOTS=512",
			"STEPMESH_POOLS=default",
		},
		LogFile:   filepath.Join(m.dir, "worker.log"),
		ReadyText: "worker is ready",
	})
	if err != nil {
		return err
	}
	m.processes = append(m.processes, m.worker)
	return nil
}

func (m *mesh) addCoordinator() (*service, error) {
	args := append([]string{"--checkpoints", m.store.address, "--nats", m.nats.URL}, m.flags...)
	return m.startService("coordinator", args...)
}

func (m *mesh) startService(name string, args ...string) (s *service, err error) {
	s = &service{name: name}
	for _, address := range []*string{&s.address, &s.http} {
		*address, err = testenv.FreeAddress()
		if err != nil {
			return nil, err
		}
	}
	path, err := filepath.Abs(*binary)
	if err != nil {
		return nil, err
	}
	s.Process, err = testenv.Start(testenv.Command{
		Path: path, Args: append([]string{name, "--listen", s.address, "--http", s.http}, args...),
		Env:     memoryLimits[name],
		LogFile: filepath.Join(m.dir, fmt.Sprint(name, len(m.processes), ".log")),
		Ready: func(ctx context.Context) error {
			_, err := s.get(ctx, "/healthz")
			return err
		},
	})
	if err == nil {
		m.processes = append(m.processes, s)
	}
	return s, err
}

func (m *mesh) stop() {
	if m.client != nil {
		_ = m.client.Close()
	}
	for _, s := range slices.Backward(m.processes) {
		s.Kill()
	}
	_ = os.RemoveAll(m.dir)
	_ = os.Setenv("GOMAXPROCS", m.inheritedThreads)
}

func (s *service) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.http+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s%s answered %s", s.name, path, response.Status)
	}
	return io.ReadAll(response.Body)
}

type footprint struct {
	Goroutines int `json:"goroutines"`
	Memory     struct {
		HeapAlloc, StackInuse int
	} `json:"memstats"`
}

// footprint measures a service after garbage collection. The second one empties its buffer pools.
func (s *service) footprint(ctx context.Context) (f footprint, err error) {
	var body []byte
	for _, path := range []string{"/debug/pprof/heap?gc=1", "/debug/pprof/heap?gc=1", "/debug/vars"} {
		body, err = s.get(ctx, path)
		if err != nil {
			return f, err
		}
	}
	err = json.Unmarshal(body, &f)
	return f, err
}

// cpuSeconds is the processor time that a process has used. It is 0 where there is no /proc.
func cpuSeconds(pid int) float64 {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.ParseFloat(fields[11], 64)
	system, _ := strconv.ParseFloat(fields[12], 64)
	return (user + system) / 100
}

func (m *mesh) redisCommands(ctx context.Context) float64 {
	return m.redisCounter(ctx, "total_commands_processed")
}

func (m *mesh) redisCounter(ctx context.Context, name string) float64 {
	info, _ := m.redis.Do(ctx, "INFO", "stats").Text() // if Redis is away, the runs fail
	_, rest, _ := strings.Cut(info, name+":")
	count, _, _ := strings.Cut(rest, "\r")
	total, _ := strconv.ParseFloat(count, 64)
	return total
}

// storedBytes adds up what Redis says that each key takes.
func (m *mesh) storedBytes(ctx context.Context) (total int, eventTables bool, err error) {
	keys, err := m.redis.Do(ctx, "KEYS", "*").StringSlice()
	for _, key := range keys {
		size, _ := m.redis.Do(ctx, "MEMORY", "USAGE", key, "SAMPLES", 0).Int() // it may have just gone
		total += size
		eventTables = eventTables || strings.Contains(key, "}:e.")
	}
	return total, eventTables, err
}
