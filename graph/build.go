package graph

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
)

// build stands for the program's code in its graphs' versions.
func build() (string, error) {
	if named := os.Getenv("STEPMESH_BUILD"); named != "" {
		return named, nil
	}
	return ownBuild()
}

// ownBuild is the default. The commit is better than the file, since programs that are built from it for other
// machines or other pools agree.
var ownBuild = sync.OnceValues(func() (string, error) {
	info, _ := debug.ReadBuildInfo()
	if commit := cleanCommit(info); commit != "" {
		return commit, nil
	}
	digest, err := executableDigest()
	if err != nil {
		return "", fmt.Errorf("the program cannot read itself to name its build, so set STEPMESH_BUILD: %w", err)
	}
	return digest, nil
})

// cleanCommit gives "" unless the program was built from a commit with no changes. info may be nil.
func cleanCommit(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["vcs.modified"] != "false" {
		return ""
	}
	return settings["vcs.revision"]
}

func executableDigest() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return hex.EncodeToString(digest.Sum(nil)[:8]), err
}
