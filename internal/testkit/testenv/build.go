package testenv

import (
	"fmt"
	"os/exec"
)

// Build puts the program of a main package at path. Unlike go build, go run keeps what it links in
// the build cache, so the tests of several packages share the work.
func Build(pkg, path string) error {
	if output, err := exec.Command("go", "run", "-exec=cp", pkg, path).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}
