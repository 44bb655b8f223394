package testenv

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// Python returns the interpreter of the checkout's environment, which has the Python SDK.
func Python() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(filepath.Join(root, ".tools", "venv", "bin", "python"))
	if err != nil {
		return "", fmt.Errorf("%w; run `make .tools/venv/requirements.txt`", err)
	}
	return path, nil
}
