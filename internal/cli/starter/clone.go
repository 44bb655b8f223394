package starter

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// findClone gives the absolute path of the named clone. With no name, it looks above the working folder, above this
// program, and where this program was compiled.
func findClone(named string) (string, error) {
	if named != "" {
		if !isClone(named) {
			return "", fmt.Errorf("--clone: %s is not a clone of Stepmesh", named)
		}
		return filepath.Abs(named)
	}
	working, _ := os.Getwd()
	program, _ := os.Executable()
	_, source, _, _ := runtime.Caller(0)
	for _, place := range []string{working, program, source} {
		for filepath.IsAbs(place) && place != filepath.Dir(place) {
			if isClone(place) {
				return filepath.Clean(place), nil
			}
			place = filepath.Dir(place)
		}
	}
	return "", errors.New("this language's library comes from a clone of Stepmesh; name one with --clone")
}

func isClone(folder string) bool {
	module, _ := os.ReadFile(filepath.Join(folder, "go.mod")) // one that is missing matches nothing
	words := bytes.Fields(module)
	return len(words) > 1 && string(words[1]) == "github.com/stepmesh/stepmesh"
}
