package testenv

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// childAttributes ties a child's life to this process's, and picks its user.
func childAttributes(as account) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	switch as {
	case nobody:
		attributes.Credential = &syscall.Credential{Uid: nobodyID, Gid: nobodyID}
	case renamedRoot:
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: nobodyID, HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: nobodyID, HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

// signalChildren passes SIGSTOP, SIGCONT or SIGKILL on to a process's children. It leaves the process frozen, so that
// it starts no more before it gets the same signal. After SIGKILL, it waits for them to end.
func signalChildren(parent *os.Process, signal os.Signal) {
	if signal != syscall.SIGSTOP && signal != syscall.SIGCONT && signal != syscall.SIGKILL {
		return
	}
	if err := parent.Signal(syscall.SIGSTOP); err != nil {
		return // it has ended, and its id may be another's
	}
	_ = Await(func(context.Context) error {
		children := liveChildren(parent.Pid)
		for _, pid := range children {
			_ = syscall.Kill(pid, signal.(syscall.Signal))
		}
		if signal == syscall.SIGKILL && len(children) > 0 {
			return errors.New("children are left")
		}
		return nil
	})
}

func liveChildren(parent int) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is well formed
	mark := []byte("\nPPid:\t" + strconv.Itoa(parent) + "\n")
	for _, path := range paths {
		status, _ := os.ReadFile(path) // a process that has gone matches nothing
		pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if err == nil && bytes.Contains(status, mark) && !bytes.Contains(status, []byte("\nState:\tZ")) {
			pids = append(pids, pid)
		}
	}
	return pids
}
