package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// projectPython finds the interpreter of a project's environment. That is the first of these: the virtual environment
// that holds this command, the one that is active, the .venv in the project's folder, and the Python on PATH.
func (s *session) projectPython(folder string) string {
	var environments []string
	// A link is not followed, since pipx and uv link to a command in an environment that holds nothing else.
	if command, err := exec.LookPath(s.program); err == nil {
		command, _ = filepath.Abs(command) // it fails only if the working folder is gone
		environments = append(environments, filepath.Dir(filepath.Dir(command)))
	}
	if active := os.Getenv("VIRTUAL_ENV"); active != "" {
		environments = append(environments, active)
	}
	environments = append(environments, filepath.Join(folder, ".venv"))

	inside := filepath.Join("bin", "python")
	onPath := "python3"
	if runtime.GOOS == "windows" {
		inside = filepath.Join("Scripts", "python.exe")
		onPath = "python"
	}
	for _, environment := range environments {
		if _, err := os.Stat(filepath.Join(environment, "pyvenv.cfg")); err == nil {
			return filepath.Join(environment, inside)
		}
	}
	return onPath
}

// installAdvice says what to do about an interpreter that lacks the library.
func installAdvice(python string) string {
	install := shellLine([]string{python, "-m", "pip", "install", "/path/to/stepmesh/sdk/python[langgraph]"})
	return "Activate the project's environment, or name its interpreter with --python, or install the library:\n" +
		install
}
