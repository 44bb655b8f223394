//go:build linux

package main

import (
	"log"
	"slices"
)

func deletePods(m *mesh) {
	m.replace(func(pod string) { inMesh("delete", "pod", pod, "--wait=false") }, "coordinator", "nats")
}

func evictPods(m *mesh) {
	m.replace(evict, goWorker, "checkpointsvc")
}

// restartRedis relies on the paused thread, which only the volume can have kept.
func restartRedis(m *mesh) {
	m.replace(func(pod string) { inMesh("delete", "pod", pod) }, "redis")
}

// replace removes all pods of the workloads at once. No other container may restart because of it.
func (m *mesh) replace(remove func(pod string), workloads ...string) {
	removed := containersOf(workloads...)
	before := containersOf()
	thread := m.pause()
	runs := m.underLoad(func() {
		for _, pod := range pods(workloads...) {
			remove(nameOf(pod))
		}
		settle()
	})
	log.Printf("      %d runs succeeded meanwhile", len(runs))
	m.resume(thread, firstRelease, firstRelease)
	after := containersOf()
	ended := slices.DeleteFunc(before, func(id string) bool { return slices.Contains(after, id) })
	expect(len(removed) > 0 && slices.Equal(ended, removed), "the containers %v ended, want %v", ended, removed)
}
