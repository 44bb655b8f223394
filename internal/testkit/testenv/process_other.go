//go:build !linux

package testenv

import (
	"os"
	"syscall"
)

// Only Linux can tie a child's life to its parent's.
func childAttributes(account) *syscall.SysProcAttr { return nil }

// Elsewhere, a server's children are left to notice that it has gone.
func signalChildren(*os.Process, os.Signal) {}
