//go:build unix

package reload

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// family is a process and its descendants. They end with this process, however that ends, and Ctrl-C in the terminal
// does not reach them.
//
// They are a process group whose leader is a shell. It kills the group when its input closes, which the kernel sees
// to if this process is killed. That works even while Python is stuck.
type family struct {
	leader *exec.Cmd
	input  io.Closer
	first  *os.Process
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	leader := exec.Command("/bin/sh", "-c", "read -r _; kill -s KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		err = errors.Join(err, input.Close())
		_ = leader.Wait() // it has killed itself
		return nil, err
	}
	return &family{leader: leader, input: input, first: cmd.Process}, nil
}

func (f *family) kill() {
	_ = f.input.Close()
	_ = f.leader.Wait() // it has killed itself
	_ = f.first.Kill()  // in case it has left the group
}
