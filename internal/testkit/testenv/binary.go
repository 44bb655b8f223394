package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Root returns the checkout that contains the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testkit")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("the working directory is not inside a Stepmesh checkout")
		}
		dir = filepath.Dir(dir)
	}
}

// Binary finds a program in the checkout's .tools/bin, or else on PATH.
func Binary(name string) (string, error) {
	if root, err := Root(); err == nil {
		if path, err := exec.LookPath(filepath.Join(root, ".tools", "bin", name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is in neither .tools/bin nor PATH; run `make test-tools`", name)
	}
	return path, nil
}
