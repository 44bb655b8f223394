//go:build !unix

package mcphost

import "os/exec"

// group is the server alone. Its descendants learn of its end from their input.
type group struct{ terminate, kill func() }

func startGroup(server *exec.Cmd) (group, error) {
	kill := func() { _ = server.Process.Kill() }
	return group{kill, kill}, server.Start()
}
