package mesh

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// DrainPatience is longer than a worker's drain timeout.
const DrainPatience = 40 * time.Second

// programs is what a mesh's processes run.
type programs struct {
	stepmesh, goWorker string
	// pythonPath is where the SDK is. The one that is installed may be another checkout's.
	pythonPath string
}

func (c Config) currentPrograms() (programs, error) {
	self, err := os.Executable()
	if err != nil {
		return programs{}, err
	}
	root, err := testenv.Root()
	return programs{stepmesh: c.Binary, goWorker: self, pythonPath: filepath.Join(root, "sdk", "python", "src")}, err
}

func (c Config) firstPrograms() (programs, error) {
	if c.Released == "" {
		return c.currentPrograms()
	}
	return programs{
		stepmesh:   filepath.Join(c.Released, "bin", "stepmesh"),
		goWorker:   filepath.Join(c.Released, "bin", "chaos"),
		pythonPath: filepath.Join(c.Released, "sdk", "python", "src"),
	}, nil
}

// roll stops a process cleanly, and starts another program in its place.
func (m Member) roll(path string, env ...string) error {
	unclean := m.Stop(DrainPatience)
	return errors.Join(unclean, m.Replace(path, env...))
}

// Upgrade replaces the released services one at a time, in the order that the manual gives, and then one of the Python
// workers. It calls between after each, so that the two releases work side by side for a while.
func (m *Mesh) Upgrade(between func()) error {
	services := slices.Clone(m.Stores)
	for _, c := range m.Coordinators {
		services = append(services, c.Member)
	}
	for _, service := range append(services, m.Gateways...) {
		if err := service.roll(m.config.Binary); err != nil {
			return err
		}
		between()
	}
	current, err := m.config.currentPrograms()
	if err != nil {
		return err
	}
	return m.PythonWorkers[0].roll("", "PYTHONPATH="+current.pythonPath)
}

// Deploy replaces a Go worker with one of a build.
func (m *Mesh) Deploy(worker Member, build string) error {
	current, err := m.config.currentPrograms()
	if err != nil {
		return err
	}
	return worker.roll(current.goWorker, "STEPMESH_BUILD="+build)
}
