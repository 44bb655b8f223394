// Package mesh runs a whole mesh as child processes on loopback, with proxies between them.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/test/chaos/internal/proxy"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

// How many processes of each kind a mesh has.
const (
	Stores         = 2
	Coordinators   = 3
	Workers        = 3
	Gateways       = 2
	PythonWorkers  = 2
	WaitingWorkers = 2
)

// Config describes a mesh.
type Config struct {
	// Binary is the path of the stepmesh program.
	Binary string
	// Released, if set, is a built checkout of the released commit. The mesh starts on that. See [Mesh.Upgrade].
	Released string
	// Postgres puts PostgreSQL in the place of Redis.
	Postgres bool
	// Dir receives logs and data.
	Dir string
	// CoordinatorFlags are added to each coordinator's command line.
	CoordinatorFlags []string
	// Ledger makes nodes keep their ledgers in Dir.
	Ledger bool
}

// Member is one process of the mesh, across its restarts.
type Member struct {
	*testenv.Process
	Name string
}

// Crash returns an error if the process is not running.
func (m Member) Crash() error {
	select {
	case <-m.Exited():
		return fmt.Errorf("%s has exited by itself:\n%s", m.Name, m.LogTail())
	default:
		return nil
	}
}

// Coordinator is a coordinator with the proxies on either side of it.
type Coordinator struct {
	Member
	HTTP string
	// Front carries all that clients, workers and other coordinators send to it.
	Front *proxy.Proxy
	// ToStores carry its own traffic to each checkpointsvc.
	ToStores []*proxy.Proxy
}

// Mesh is a running mesh.
type Mesh struct {
	// Database is the process of the store's server. Redis is nil if that is PostgreSQL.
	Database     Member
	Redis        *testenv.RedisServer
	NATS         *testenv.NATSServer
	Stores       []Member
	Coordinators []Coordinator
	Workers      []Member
	// PythonWorkers reach the mesh through any of the Gateways.
	Gateways, PythonWorkers []Member
	// WaitingWorkers is empty until StartWaitingWorkers.
	WaitingWorkers []Member
	// Members lists every process, the database and NATS first.
	Members []Member
	Client  *client.Client

	config  Config
	first   programs
	proxies []*proxy.Proxy
	// storeFlags lead a checkpointsvc to the database.
	storeFlags []string
	postgres   *testenv.PostgresServer
}

// Start returns once the mesh can run every graph of the workload.
func Start(config Config) (*Mesh, error) {
	m := &Mesh{config: config}
	if err := m.start(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close kills every process.
func (m *Mesh) Close() {
	if m.Client != nil {
		_ = m.Client.Close() // nothing is waiting on it
	}
	if m.postgres != nil {
		m.closePostgres()
	}
	for _, member := range slices.Backward(m.Members) {
		member.Kill()
	}
	for _, p := range m.proxies {
		p.Close()
	}
}

// Crashes returns an error for each process that is not running.
func (m *Mesh) Crashes() error {
	var crashes []error
	for _, member := range m.Members {
		crashes = append(crashes, member.Crash())
	}
	return errors.Join(crashes...)
}

func (m *Mesh) start() (err error) {
	m.first, err = m.config.firstPrograms()
	if err != nil {
		return err
	}
	if err := m.startDatabase(); err != nil {
		return err
	}
	m.Members = append(m.Members, m.Database)
	m.NATS, err = testenv.StartNATS(m.config.Dir)
	if err != nil {
		return err
	}
	m.Members = append(m.Members, Member{m.NATS.Process, "nats"})

	stores := make([]string, Stores)
	fronts := make([]string, Coordinators)
	for i := range stores {
		stores[i], err = m.startStore(fmt.Sprint("checkpointsvc-", i))
		if err != nil {
			return err
		}
	}
	for i := range fronts {
		fronts[i], err = m.startCoordinator(fmt.Sprint("coordinator-", i), stores)
		if err != nil {
			return err
		}
	}
	address := strings.Join(fronts, ",")
	for i := range Workers {
		if err := m.startWorker(fmt.Sprint("worker-", i), address); err != nil {
			return err
		}
	}
	m.Client, err = client.New(client.Config{Address: address, Namespace: "default", Patience: 2 * time.Minute})
	if err != nil {
		return err
	}
	if err := m.startPython(address); err != nil {
		return err
	}
	return testenv.Await(func(ctx context.Context) error {
		graphs, err := m.Client.Graphs(ctx)
		if err == nil && len(graphs) < len(workload.Names) {
			return errors.New("the workers have not registered their graphs")
		}
		return err
	})
}

func (m *Mesh) launch(name string, command testenv.Command) (Member, error) {
	command.LogFile = filepath.Join(m.config.Dir, name+".log")
	process, err := testenv.Start(command)
	if err != nil {
		return Member{}, err
	}
	m.Members = append(m.Members, Member{process, name})
	return Member{process, name}, nil
}

func (m *Mesh) proxyTo(target string) (*proxy.Proxy, error) {
	p, err := proxy.Start(target)
	if err == nil {
		m.proxies = append(m.proxies, p)
	}
	return p, err
}

func (m *Mesh) startStore(name string) (address string, err error) {
	address, err = testenv.FreeAddress()
	if err != nil {
		return "", err
	}
	store, err := m.launch(name, testenv.Command{
		Path:      m.first.stepmesh,
		Args:      append([]string{"checkpointsvc", "--listen", address}, m.storeFlags...),
		ReadyText: "is listening",
	})
	m.Stores = append(m.Stores, store)
	return address, err
}

func (m *Mesh) startCoordinator(name string, stores []string) (front string, err error) {
	var c Coordinator
	address, err := testenv.FreeAddress()
	if err != nil {
		return "", err
	}
	c.HTTP, err = testenv.FreeAddress()
	if err != nil {
		return "", err
	}
	c.Front, err = m.proxyTo(address)
	if err != nil {
		return "", err
	}
	var ways []string
	for _, store := range stores {
		way, err := m.proxyTo(store)
		if err != nil {
			return "", err
		}
		c.ToStores = append(c.ToStores, way)
		ways = append(ways, way.Address())
	}
	args := []string{
		"coordinator", "--listen", address, "--advertise", c.Front.Address(), "--http", c.HTTP,
		"--checkpoints", strings.Join(ways, ","), "--nats", m.NATS.URL,
	}
	c.Member, err = m.launch(name, testenv.Command{
		Path: m.first.stepmesh,
		Args: append(args, m.config.CoordinatorFlags...),
		// The released commit ignores a variable that it does not know, and would refuse the flag.
		Env:       []string{"STEPMESH_WEBHOOK_NETWORKS=127.0.0.0/8"},
		ReadyText: "is listening",
	})
	m.Coordinators = append(m.Coordinators, c)
	return c.Front.Address(), err
}

func (m *Mesh) startWorker(name, coordinators string) error {
	worker, err := m.launch(name, testenv.Command{
		Path:      m.first.goWorker,
		ReadyText: workerStarted,
		Env:       append(m.workerEnv(name), "STEPMESH_ADDRESS="+coordinators, "STEPMESH_NATS="+m.NATS.URL),
	})
	m.Workers = append(m.Workers, worker)
	return err
}

func (m *Mesh) workerEnv(name string) []string {
	ledgerDir := ""
	if m.config.Ledger {
		ledgerDir = m.config.Dir
	}
	return []string{
		workerVariable + "=" + ledgerDir,
		"STEPMESH_WORKER_NAME=" + name,
		"STEPMESH_NAMESPACE=default",
		"STEPMESH_BUILD=first",
	}
}
