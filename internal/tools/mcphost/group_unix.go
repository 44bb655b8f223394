//go:build unix

package mcphost

import (
	"os/exec"
	"sync"
	"syscall"
)

// group is a server with its descendants: launchers such as npx run the real server as a child.
type group struct{ terminate, kill func() }

// startGroup adds a guard to the group, which kills it when this process ends in any way. Where
// there is no shell, only the end of its input tells a server of that.
func startGroup(server *exec.Cmd) (group, error) {
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		return group{}, err
	}
	id := server.Process.Pid
	guard := exec.Command("/bin/sh", "-c", `trap "" TERM; read -r _; kill -s KILL 0`)
	guard.Env = []string{}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: id}
	if _, err := guard.StdinPipe(); err == nil {
		_ = guard.Start()
	}
	var mu sync.Mutex
	killed := false
	signal := func(signal syscall.Signal) {
		mu.Lock()
		defer mu.Unlock()
		// After a kill, the id may come to mean another group.
		if killed {
			return
		}
		_ = syscall.Kill(-id, signal) // it fails only if all have ended
		killed = signal == syscall.SIGKILL
		if killed {
			_ = guard.Wait()
		}
	}
	return group{func() { signal(syscall.SIGTERM) }, func() { signal(syscall.SIGKILL) }}, nil
}
