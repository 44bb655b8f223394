package cli

import (
	"runtime"
	"runtime/debug"
)

type versionCommand struct{}

// Run prints what Go recorded at the build: a tag, or else a version made from the commit.
func (*versionCommand) Run(s *session) error {
	version := "(unknown)"
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	result := map[string]string{"version": version, "go": runtime.Version(), "platform": platform}
	s.confirm(result, "stepmesh %s, built with %s for %s", version, runtime.Version(), platform)
	return nil
}
