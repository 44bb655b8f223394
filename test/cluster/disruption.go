//go:build linux

package main

import (
	"log"
	"slices"
	"strings"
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

func evictUnderABudget(m *mesh) {
	await("the budget to allow a disruption", func() {
		allowed := inMesh("get", "poddisruptionbudget", "coordinator", "--output=jsonpath={.status.disruptionsAllowed}")
		expect(allowed == "1", "it allows %q", allowed)
	})
	coordinators := pods("coordinator")
	m.disrupt(func() {
		evict(nameOf(coordinators[0]))
		err := attempt(func() { evict(nameOf(coordinators[1])) })
		expect(err != nil && strings.Contains(err.Error(), "disruption budget"), "a second eviction gave: %v", err)
	})
}

// replace removes all pods of the workloads at once. No other container may restart because of it.
func (m *mesh) replace(remove func(pod string), workloads ...string) {
	removed := containersOf(workloads...)
	before := containersOf()
	m.disrupt(func() {
		for _, pod := range pods(workloads...) {
			remove(nameOf(pod))
		}
	})
	after := containersOf()
	ended := slices.DeleteFunc(before, func(id string) bool { return slices.Contains(after, id) })
	expect(len(removed) > 0 && slices.Equal(ended, removed), "the containers %v ended, want %v", ended, removed)
}

func (m *mesh) disrupt(disruption func()) {
	thread := m.pause()
	runs := m.underLoad(func() {
		disruption()
		settle()
	})
	log.Printf("      %d runs succeeded meanwhile", len(runs))
	m.resume(thread, firstRelease, firstRelease)
}
