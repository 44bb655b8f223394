package mesh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/test/chaos/internal/waiting"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

// waitingVariable is set in the environment of a worker that serves the graphs of package waiting.
const waitingVariable = "STEPMESH_CHAOS_WAITING"

// WaitingDir is where those workers keep their ledgers.
func (m *Mesh) WaitingDir() string { return filepath.Join(m.config.Dir, "waiting") }

// StartWaitingWorkers starts them, and returns once the mesh has their graphs. Any upgrade must be over.
func (m *Mesh) StartWaitingWorkers() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.Mkdir(m.WaitingDir(), 0o700); err != nil {
		return err
	}
	var fronts []string
	for _, c := range m.Coordinators {
		fronts = append(fronts, c.Front.Address())
	}
	for i := range WaitingWorkers {
		name := fmt.Sprint("waiting-worker-", i)
		worker, err := m.launch(name, testenv.Command{
			Path:      self,
			ReadyText: workerStarted,
			Env: append(m.workerEnv(name), workerVariable+"="+m.WaitingDir(), waitingVariable+"=1",
				"STEPMESH_ADDRESS="+strings.Join(fronts, ","), "STEPMESH_NATS="+m.NATS.URL),
		})
		if err != nil {
			return err
		}
		m.WaitingWorkers = append(m.WaitingWorkers, worker)
	}
	return testenv.Await(func(ctx context.Context) error {
		known, err := m.Client.Graphs(ctx)
		if err == nil && len(known) < len(workload.Names)+len(waiting.Names) {
			return errors.New("the workers have not registered their graphs")
		}
		return err
	})
}
