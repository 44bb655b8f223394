//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

func refuseALaxPod(*mesh) {
	err := attempt(func() { inMesh("create", "-f", "test/cluster/testdata/inspector.yaml") })
	expect(err != nil && strings.Contains(err.Error(), `violates PodSecurity "restricted`), "creating it gave: %v", err)
}

// inspection prints a line for each container id: the kernel's view of its process, and the result of
// writing to its file system as root.
const inspection = `for id; do
	cd /cgroup/kubepods/*/*/$id
	read pid <cgroup.procs
	echo $(grep -E '^(Uid|CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/$pid/status) memory: $(cat memory.max) \
		write: $(touch /proc/$pid/root/written 2>&1 | cut -d: -f3)
done`

func inspectContainers(*mesh) {
	kubectl("create", "-f", "test/cluster/testdata/inspector.yaml")
	kubectl("wait", "pod/inspector", "--for=condition=Ready", "--timeout="+patience.String())
	defer kubectl("delete", "pod/inspector", "--wait=false")

	all := pods()
	args := []string{"exec", "inspector", "--", "sh", "-ec", inspection, "sh"}
	for _, pod := range all {
		args = append(args, strings.TrimPrefix(pod.Get("status.containerStatuses.0.containerID").Str, "containerd://"))
	}
	lines := strings.Split(strings.TrimSpace(kubectl(args...)), "\n")
	expect(len(lines) == len(all), "%d pods gave %q", len(all), lines)
	for i, pod := range all {
		limit := must(humanize.ParseBytes(pod.Get("spec.containers.0.resources.limits.memory").Str))
		want := fmt.Sprintf("Uid: 65532 65532 65532 65532 CapEff: %016x CapBnd: %016x NoNewPrivs: 1 Seccomp: 2 "+
			"memory: %d write: Read-only file system", 0, 0, limit)
		expect(lines[i] == want, "%s has\n%s\nwant\n%s", nameOf(pod), lines[i], want)
		restarts := pod.Get("status.containerStatuses.0.restartCount").Int()
		expect(restarts == 0, "%s restarted %d times on its way up", nameOf(pod), restarts)
	}
}

func exceedTheMemoryLimit(m *mesh) {
	thread := m.pause()
	err := attempt(func() { inMesh("exec", "deployment/"+goWorker, "--", "/worker", "hog") })
	expect(err != nil, "a process went over its container's memory limit")
	await("the kubelet to report the kill", func() {
		last := pods(goWorker)[0].Get("status.containerStatuses.0.lastState")
		expect(last.Get("terminated.reason").Str == "OOMKilled", "the container's last state is %s", last)
	})
	settle()
	m.resume(thread, firstRelease, firstRelease)
}
