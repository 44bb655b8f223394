package system

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	// The import makes `go test` drop its cached result when the services change.
	_ "github.com/stepmesh/stepmesh/internal/cli"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// ledgerVariable names a mesh's ledger, and turns this binary into one of its workers.
const ledgerVariable = "SYSTEMTEST_LEDGER"

// The paths of the stepmesh command and of this binary.
var stepmeshBinary, workerBinary string

func TestMain(m *testing.M) {
	if dir := os.Getenv(ledgerVariable); dir != "" {
		nodeworker.Main(graphs(ledger(dir))...)
		return
	}
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	// A developer's own settings must not lead the tests to a real mesh.
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "STEPMESH_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	dir, err := os.MkdirTemp("", "stepmesh-systemtest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	workerBinary, err = os.Executable()
	if err != nil {
		return err
	}
	stepmeshBinary = filepath.Join(dir, "stepmesh")
	if err := testenv.Build("../../cmd/stepmesh", stepmeshBinary); err != nil {
		return err
	}
	m.Run()
	return nil
}
