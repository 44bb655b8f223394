package mesh

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

// startPython registers the Python graphs, and starts the gateways and the workers behind them.
func (m *Mesh) startPython(coordinators string) error {
	python, err := testenv.Python()
	if err != nil {
		return err
	}
	for _, spec := range workload.PythonGraphs() {
		err := testenv.Await(func(ctx context.Context) error {
			_, err := m.Client.Apply(ctx, spec)
			return err
		})
		if err != nil {
			return err
		}
	}
	gateways := make([]string, Gateways)
	for i := range gateways {
		gateways[i], err = testenv.FreeAddress()
		if err != nil {
			return err
		}
		gateway, err := m.launch(fmt.Sprint("gateway-", i), testenv.Command{
			Path:      m.first.stepmesh,
			Args:      []string{"nodeworker", "--listen", gateways[i], "--address", coordinators, "--nats", m.NATS.URL},
			ReadyText: "is listening",
		})
		if err != nil {
			return err
		}
		m.Gateways = append(m.Gateways, gateway)
	}
	source := filepath.Join(m.config.Dir, "nodes.py")
	if err := os.WriteFile(source, workload.PythonNodes, 0o600); err != nil {
		return err
	}
	for i := range PythonWorkers {
		name := fmt.Sprint("python-", i)
		worker, err := m.launch(name, testenv.Command{
			Path:      python,
			Args:      []string{"-m", "stepmesh", "serve", source + ":worker"},
			ReadyText: " serves ",
			Env: append(
				m.workerEnv(name),
				"STEPMESH_GATEWAY="+strings.Join(gateways, ","),
				"PYTHONPATH="+m.first.pythonPath,
			),
		})
		if err != nil {
			return err
		}
		m.PythonWorkers = append(m.PythonWorkers, worker)
	}
	return nil
}
