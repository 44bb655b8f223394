package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cpuByName adds up the processor time of the processes of each name, and of their children. It needs Linux.
func cpuByName(processes []*service) (map[string]time.Duration, error) {
	used := map[string]time.Duration{}
	for _, s := range processes {
		family, err := familyCPU(s.PID())
		if err != nil {
			return nil, fmt.Errorf("the processor time of %s: %w", s.name, err)
		}
		used[s.name] += family
	}
	return used, nil
}

// familyCPU is the processor time of a process and its children, both those that live and those that have exited.
func familyCPU(pid int) (time.Duration, error) {
	for {
		exited := readStat(pid).exitedChildren
		total, err := ownCPU(pid)
		if err != nil {
			return 0, err
		}
		for _, child := range children(pid) {
			used, _ := ownCPU(child) // if it has just gone, its time is among the exited
			total += used
		}
		// A child that exited meanwhile may not have been counted.
		if readStat(pid).exitedChildren == exited {
			return total + exited, nil
		}
	}
}

// ownCPU reads a process's clock, as clock_getcpuclockid(3) names it. The 10 ms ticks of /proc are too
// coarse for a few turns.
func ownCPU(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)
	return time.Duration(used.Nano()), err
}

func children(parent int) (pids []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*") // the pattern is well formed
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if readStat(pid).parent == parent {
			pids = append(pids, pid)
		}
	}
	return pids
}

type processStat struct {
	parent         int
	exitedChildren time.Duration
}

// readStat gives zeros for a process that has gone.
func readStat(pid int) processStat {
	const tick = 10 * time.Millisecond
	// These count from the field after the process's name.
	const parentField, childUserField, childSystemField = 1, 13, 14
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	if len(fields) <= childSystemField {
		return processStat{}
	}
	parent, _ := strconv.Atoi(fields[parentField])
	user, _ := strconv.Atoi(fields[childUserField])
	system, _ := strconv.Atoi(fields[childSystemField])
	return processStat{parent: parent, exitedChildren: time.Duration(user+system) * tick}
}
