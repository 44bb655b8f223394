//go:build unix

package tuning

import (
	"syscall"
	"time"
)

// cpuTime is all that the process has used.
func cpuTime() (used time.Duration, isKnown bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
